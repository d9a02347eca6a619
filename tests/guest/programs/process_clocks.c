/* Clocks, timers and randomness. Each check is one that no slowness can falsify. */
#include <sys/random.h>
#include <sys/syscall.h>
#include <sys/time.h>

#include "report.h"

#define MILLISECOND 1000000L

static volatile sig_atomic_t fired;

static void note(int number, siginfo_t *info, void *context)
{
    (void)number, (void)context;
    fired = info->si_code == SI_TIMER ? info->si_value.sival_int : 1;
}

static void clocks(void)
{
    struct timespec direct;
    int64_t before = nanoseconds(CLOCK_MONOTONIC);
    SHOW(syscall(SYS_clock_gettime, CLOCK_MONOTONIC, &direct));
    int64_t between = direct.tv_sec * 1000 * MILLISECOND + direct.tv_nsec;
    SHOW(before <= between && between <= nanoseconds(CLOCK_MONOTONIC));
    SHOW(nanosleep(&(struct timespec){0, 20 * MILLISECOND}, NULL));
    SHOW(nanoseconds(CLOCK_MONOTONIC) - before >= 20 * MILLISECOND);

    int64_t wake = nanoseconds(CLOCK_REALTIME) + 10 * MILLISECOND;
    struct timespec at = {wake / (1000 * MILLISECOND), wake % (1000 * MILLISECOND)};
    SHOW(clock_nanosleep(CLOCK_REALTIME, TIMER_ABSTIME, &at, NULL));
    SHOW(nanoseconds(CLOCK_REALTIME) >= wake);
    SHOW(nanosleep(&(struct timespec){0, 1000 * MILLISECOND}, NULL));
    SHOW(clock_gettime(99, &direct));
    SHOW(syscall(SYS_clock_gettime, CLOCK_MONOTONIC, 8));
}

static void timers(void)
{
    handle(SIGVTALRM, note, 0);
    int64_t spent = nanoseconds(CLOCK_PROCESS_CPUTIME_ID);
    setitimer(ITIMER_VIRTUAL, &(struct itimerval){.it_value = {0, 20000}}, NULL);
    while (!fired) {
    }
    SHOW(nanoseconds(CLOCK_PROCESS_CPUTIME_ID) > spent);

    timer_t timer;
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGUSR1};
    event.sigev_value.sival_int = 77;
    handle(SIGUSR1, note, 0);
    SHOW(timer_create(CLOCK_MONOTONIC, &event, &timer));
    SHOW(timer_settime(timer, 0, &(struct itimerspec){.it_value = {0, MILLISECOND}}, NULL));
    while (fired != 77)
        usleep(1000);
    SHOW(timer_delete(timer));
    SHOW(alarm(1000));
    SHOW(alarm(0) > 900);
}

static void randomness(void)
{
    static unsigned char first[65536], second[sizeof first];
    SHOW(getrandom(first, sizeof first, 0));
    SHOW(getrandom(second, sizeof second, 0));
    SHOW(memcmp(first, second, 16) != 0 && memcmp(first, first + 64, 16) != 0);
    int seen[256] = {0};
    int kinds = 0;
    for (size_t i = 0; i < sizeof first; i++)
        kinds += seen[first[i]]++ == 0;
    SHOW(kinds);
    SHOW(getrandom(first, 1, 0x100));
}

int main(void)
{
    clocks();
    timers();
    randomness();
    return 0;
}
