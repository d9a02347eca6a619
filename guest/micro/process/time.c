#include "guest/micro/process/time.h"

#include "guest/micro/memory/user.h"
#include "guest/micro/process/scheduler.h"
#include "guest/micro/vdso/clock_x86.h"

/* A negative clock is the CPU time of an id, which stands inverted above these three bits. */
#define CPU_CLOCK_ID(clock) (~((clock) >> 3))
#define CPU_CLOCK_OF_TASK 4

extern struct clock_page vdso_pages;

static struct list timers; /* soonest first */

void time_init(uint32_t tsc_khz)
{
    vdso_pages.boot_ticks = cpu_ticks();
    vdso_pages.scale = (MILLISECOND << CLOCK_SCALE_BITS) / tsc_khz;
}

void time_continue_from(uint64_t monotonic)
{
    unsigned __int128 ticks = ((unsigned __int128)monotonic << CLOCK_SCALE_BITS) / vdso_pages.scale;
    vdso_pages.boot_ticks = cpu_ticks() - (uint64_t)ticks - 1;
}

void time_set_wall(uint64_t now)
{
    vdso_pages.wall_at_boot = now - time_monotonic();
}

uint64_t time_monotonic(void)
{
    return clock_page_monotonic(&vdso_pages);
}

uint64_t time_wall(void)
{
    return time_monotonic() + vdso_pages.wall_at_boot;
}

int time_read(int clock, uint64_t *now)
{
    if (clock_page_read(&vdso_pages, clock, now))
        return 0;
    if (clock >= 0 && clock != CLOCK_PROCESS_CPUTIME_ID && clock != CLOCK_THREAD_CPUTIME_ID)
        return -EINVAL;
    int id = clock < 0 ? CPU_CLOCK_ID(clock) : 0;
    const struct task *task = id ? task_find(id) : current;
    if (!task)
        return -EINVAL;
    scheduler_account();
    bool of_task = clock < 0 ? clock & CPU_CLOCK_OF_TASK : clock == CLOCK_THREAD_CPUTIME_ID;
    *now = of_task ? task->cpu_time : task->process->cpu_time;
    return 0;
}

uint64_t time_after(uint64_t span)
{
    uint64_t deadline;
    return __builtin_add_overflow(time_monotonic(), span, &deadline) ? FOREVER : deadline;
}

uint64_t time_deadline(int clock, uint64_t moment)
{
    uint64_t now = 0;
    time_read(clock, &now);
    return moment == FOREVER ? FOREVER : time_after(moment > now ? moment - now : 0);
}

bool deadline_has_passed(uint64_t deadline)
{
    return !deadline_left(deadline);
}

uint64_t deadline_left(uint64_t deadline)
{
    return deadline - min_of(deadline, time_monotonic());
}

struct timespec time_to_timespec(uint64_t time)
{
    return (struct timespec){(time_t)(time / SECOND), (long)(time % SECOND)};
}

int time_from_timespec(struct timespec spec, uint64_t *time)
{
    if (spec.tv_sec < 0 || (uint64_t)spec.tv_nsec >= SECOND)
        return -EINVAL;
    bool too_large = (uint64_t)spec.tv_sec >= INT64_MAX / SECOND;
    *time = too_large ? FOREVER : (uint64_t)spec.tv_sec * SECOND + (uint64_t)spec.tv_nsec;
    return 0;
}

int time_read_timespec(user_address from, uint64_t *time)
{
    struct timespec spec;
    return user_read(&spec, from, sizeof spec) ?: time_from_timespec(spec, time);
}

int time_write_timespec(user_address to, uint64_t time)
{
    struct timespec spec = time_to_timespec(time);
    return user_write(to, &spec, sizeof spec);
}

struct timeval time_to_timeval(uint64_t time)
{
    return (struct timeval){(time_t)(time / SECOND), (long)(time % SECOND / MICROSECOND)};
}

uint64_t time_from_timeval(struct timeval span)
{
    uint64_t whole;
    uint64_t part;
    uint64_t sum;
    bool too_long = __builtin_mul_overflow(span.tv_sec, SECOND, &whole) ||
                    __builtin_mul_overflow(span.tv_usec, MICROSECOND, &part) ||
                    __builtin_add_overflow(whole, part, &sum);
    return too_long ? FOREVER : sum;
}

bool timer_is_armed(const struct timer *timer)
{
    return list_holds(&timers, &timer->link);
}

void timer_disarm(struct timer *timer)
{
    if (timer_is_armed(timer))
        list_remove(&timers, &timer->link);
}

void timer_arm(struct timer *timer, uint64_t deadline)
{
    timer_disarm(timer);
    timer->deadline = deadline;
    struct link *before = timers.first;
    while (before && LIST_ITEM(before, struct timer, link)->deadline <= deadline)
        before = before->next;
    list_insert(&timers, &timer->link, before);
}

uint64_t timers_next(void)
{
    return timers.first ? LIST_ITEM(timers.first, struct timer, link)->deadline : FOREVER;
}

void timers_run(void)
{
    uint64_t now = time_monotonic();
    while (timers_next() <= now) {
        struct timer *timer = CONTAINER_OF(timers.first, struct timer, link);
        list_remove(&timers, &timer->link);
        timer->expired(timer);
    }
}
