/* Clocks, timers and randomness. Each check is one that no slowness can falsify. */
#include <fcntl.h>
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

static void await_sleep(pid_t child)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/stat", child);
    for (char text[256] = ""; !strstr(text, ") S "); usleep(1000)) {
        int fd = open(path, O_RDONLY);
        if (read(fd, text, sizeof text - 1) <= 0)
            exit(1);
        close(fd);
    }
}

/* The child says whether the time before its stop still counts, once a handler ends its sleep. */
static void stopped_sleep(void)
{
    const long before_stop = 200 * MILLISECOND;
    handle(SIGUSR2, note, 0);
    pid_t child = fork();
    if (child == 0) {
        struct timespec left;
        SHOW(nanosleep(&(struct timespec){1000, 0}, &left));
        SHOW(left.tv_sec < 999 || left.tv_nsec <= 1000 * MILLISECOND - before_stop / 2);
        _exit(0);
    }
    await_sleep(child);
    nanosleep(&(struct timespec){0, before_stop}, NULL);
    kill(child, SIGSTOP);
    waitpid(child, NULL, WUNTRACED);
    kill(child, SIGCONT);
    await_sleep(child);
    kill(child, SIGUSR2);
    SHOW(status_of(child));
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
    stopped_sleep();
    timers();
    randomness();
    return 0;
}
