/* The vDSO, which runs as part of the agent: it tells the time without a system call. */
#include <asm/unistd.h>
#include <sys/time.h>

#include "guest/micro/vdso/clock_x86.h"

#define NANOSECONDS 1000000000

/* vdso.ld puts this on the page before the library. */
extern const volatile struct clock_page clock_page __attribute__((visibility("hidden")));

int __vdso_clock_gettime(int clock, struct timespec *out);
int __vdso_gettimeofday(struct timeval *out, struct timezone *zone);
time_t __vdso_time(time_t *out);

int __vdso_clock_gettime(int clock, struct timespec *out)
{
    uint64_t now;
    if (!clock_page_read(&clock_page, clock, &now)) {
        long result = __NR_clock_gettime;
        __asm__ volatile("syscall" : "+a"(result) : "D"(clock), "S"(out) : "rcx", "r11", "memory");
        return (int)result;
    }
    *out = (struct timespec){(time_t)(now / NANOSECONDS), (long)(now % NANOSECONDS)};
    return 0;
}

int __vdso_gettimeofday(struct timeval *out, struct timezone *zone)
{
    uint64_t now = clock_page_monotonic(&clock_page) + clock_page.wall_at_boot;
    if (out)
        *out = (struct timeval){(time_t)(now / NANOSECONDS), (long)(now % NANOSECONDS / 1000)};
    if (zone)
        *zone = (struct timezone){0};
    return 0;
}

time_t __vdso_time(time_t *out)
{
    time_t now =
        (time_t)((clock_page_monotonic(&clock_page) + clock_page.wall_at_boot) / NANOSECONDS);
    if (out)
        *out = now;
    return now;
}
