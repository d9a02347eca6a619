#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/select.h>
#include <sys/time.h>
#include <sys/timerfd.h>

#include "tests/guest/programs/ipc.h"

#define CLOSED_FD 40

static volatile int handled;

static void count_signal(int number, siginfo_t *info, void *context)
{
    (void)number;
    (void)info;
    (void)context;
    handled++;
}

static void polling(void)
{
    section("poll and select");
    int fds[2];
    SHOW(pipe(fds));
    struct pollfd entries[] = {{fds[0], POLLIN, 7}, {-1, POLLIN, 7}, {CLOSED_FD, 0, 7}};
    SHOW(poll(entries, 2, 5));
    SHOW(poll(entries, 3, -1));
    SHOW(entries[0].revents + entries[1].revents);
    SHOW(entries[2].revents);
    SHOW(poll(NULL, 0, 1));
    SHOW(ppoll(entries, 1, &(struct timespec){0, -1}, NULL));

    fd_set readable;
    fd_set writable;
    FD_ZERO(&readable);
    FD_SET(fds[0], &readable);
    FD_SET(fds[1], &readable);
    writable = readable;
    SHOW(select(-1, NULL, NULL, NULL, NULL));
    SHOW(select(FD_SETSIZE, &readable, &writable, NULL, NULL));
    SHOW(FD_ISSET(fds[0], &readable) + 2 * FD_ISSET(fds[1], &writable));
    FD_SET(fds[0], &readable);
    struct timeval timeout = {0, 2000};
    SHOW(select(fds[0] + 1, &readable, NULL, NULL, &timeout));
    SHOW(FD_ISSET(fds[0], &readable));
    FD_SET(CLOSED_FD, &readable);
    SHOW(select(CLOSED_FD + 1, &readable, NULL, NULL, NULL));
    SHOW(select(CLOSED_FD, &readable, NULL, NULL, &(struct timeval){0}));

    pid_t child = fork();
    if (child == 0)
        _exit(usleep(10000));
    close(fds[1]);
    SHOW(poll(entries, 1, -1));
    SHOW(entries[0].revents);
    SHOW(status_of(child));
    close(fds[0]);
}

static void interruptions(void)
{
    section("waits that a signal ends");
    sigset_t none;
    struct epoll_event event;
    int fds[2];
    int epoll = epoll_create1(0);
    SHOW(pipe(fds));
    sigemptyset(&none);
    handle(SIGUSR1, count_signal, SA_RESTART);
    mask(SIG_BLOCK, SIGUSR1);
    raise(SIGUSR1);
    SHOW(ppoll(&(struct pollfd){fds[1], POLLOUT, 0}, 1, NULL, &none));
    SHOW(handled);
    SHOW(ppoll(NULL, 0, NULL, &none));
    raise(SIGUSR1);
    SHOW(handled);
    SHOW(pselect(0, NULL, NULL, NULL, NULL, &none));
    raise(SIGUSR1);
    SHOW(epoll_pwait(epoll, &event, 1, -1, &none));
    SHOW(handled);
    close(epoll);
    close_both(fds);
}

static int control(int epoll, int operation, int fd, unsigned wanted)
{
    return epoll_ctl(epoll, operation, fd, &(struct epoll_event){wanted, {.fd = fd}});
}

/* The events of the first file that is ready, or 0. */
static long next_events(int epoll)
{
    struct epoll_event event = {0};
    return epoll_wait(epoll, &event, 1, 0) < 0 ? -1 : (long)event.events;
}

static void epoll_modes(void)
{
    section("epoll's modes");
    int fds[2];
    int epoll = epoll_create(1);
    SHOW(pipe(fds));
    SHOW(control(epoll, EPOLL_CTL_ADD, fds[0], EPOLLIN));
    SHOW(next_events(epoll));
    SHOW(write(fds[1], "x", 1));
    SHOW(events(epoll));
    SHOW(next_events(epoll) + next_events(epoll));
    SHOW(control(epoll, EPOLL_CTL_MOD, fds[0], EPOLLIN | EPOLLET));
    SHOW(next_events(epoll) + next_events(epoll));
    SHOW(write(fds[1], "x", 1));
    SHOW(next_events(epoll) + next_events(epoll));
    SHOW(control(epoll, EPOLL_CTL_MOD, fds[0], EPOLLIN | EPOLLONESHOT));
    SHOW(next_events(epoll));
    close(fds[1]);
    SHOW(next_events(epoll));
    SHOW(control(epoll, EPOLL_CTL_MOD, fds[0], 0));
    SHOW(next_events(epoll));

    int copy = dup(fds[0]);
    close(fds[0]);
    SHOW(next_events(epoll));
    close(copy);
    SHOW(next_events(epoll));

    int ready[] = {eventfd(1, 0), eventfd(1, 0)};
    struct epoll_event first;
    struct epoll_event second;
    SHOW(control(epoll, EPOLL_CTL_ADD, ready[0], EPOLLIN));
    SHOW(control(epoll, EPOLL_CTL_ADD, ready[1], EPOLLIN));
    SHOW(epoll_wait(epoll, &first, 1, -1) + epoll_wait(epoll, &second, 1, -1));
    SHOW(first.data.fd != second.data.fd);
    close(epoll);
    close_both(ready);
}

static void epoll_refusals(void)
{
    section("epoll's refusals and nesting");
    int chain[6];
    int counter = eventfd(0, 0);
    int folder = open(".", O_RDONLY);
    for (int i = 0; i < 6; i++)
        chain[i] = epoll_create1(EPOLL_CLOEXEC);
    SHOW(epoll_create1(1));
    SHOW(control(chain[0], EPOLL_CTL_ADD, folder, EPOLLIN));
    SHOW(control(chain[0], EPOLL_CTL_ADD, chain[0], EPOLLIN));
    SHOW(control(chain[0], EPOLL_CTL_ADD, CLOSED_FD, EPOLLIN));
    SHOW(control(counter, EPOLL_CTL_ADD, chain[0], EPOLLIN));
    SHOW(control(chain[0], EPOLL_CTL_MOD, counter, EPOLLIN));
    SHOW(control(chain[0], EPOLL_CTL_DEL, counter, 0));
    SHOW(control(chain[0], EPOLL_CTL_ADD, counter, EPOLLIN));
    SHOW(control(chain[0], EPOLL_CTL_ADD, counter, EPOLLIN));
    SHOW(next_events(counter));
    SHOW(control(chain[1], EPOLL_CTL_ADD, chain[0], EPOLLIN));
    SHOW(control(chain[2], EPOLL_CTL_ADD, chain[1], EPOLLIN));
    SHOW(control(chain[0], EPOLL_CTL_ADD, chain[2], EPOLLIN));
    SHOW(next_events(chain[2]));
    SHOW(eventfd_write(counter, 1));
    SHOW(next_events(chain[2]));
    SHOW(control(chain[0], EPOLL_CTL_DEL, counter, 0));
    SHOW(next_events(chain[2]));
    for (int i = 3; i < 6; i++)
        SHOW(control(chain[i], EPOLL_CTL_ADD, chain[i - 1], EPOLLIN));
    for (int i = 0; i < 6; i++)
        close(chain[i]);
    close(counter);
    close(folder);
}

static long read_count(int fd)
{
    uint64_t count;
    return read(fd, &count, sizeof count) < 0 ? -1 : (long)count;
}

static void counters(void)
{
    section("eventfd");
    int fd = eventfd(2, EFD_NONBLOCK);
    SHOW(eventfd_write(fd, 3));
    SHOW(read(fd, bytes, 4));
    SHOW(read_count(fd));
    SHOW(read_count(fd));
    SHOW(events(fd));
    SHOW(eventfd_write(fd, UINT64_MAX));
    SHOW(eventfd_write(fd, UINT64_MAX - 1));
    SHOW(events(fd));
    SHOW(eventfd_write(fd, 1));
    close(fd);
    fd = eventfd(2, EFD_NONBLOCK | EFD_SEMAPHORE);
    for (int i = 0; i < 3; i++)
        SHOW(read_count(fd));
    close(fd);
}

static void timers(void)
{
    section("timerfd");
    struct itimerspec setting;
    int fd = timerfd_create(CLOCK_MONOTONIC, 0);
    SHOW(timerfd_create(CLOCK_THREAD_CPUTIME_ID, 0));
    SHOW(timerfd_gettime(STDOUT_FILENO, &setting));
    SHOW(events(fd));
    SHOW(timerfd_settime(fd, 0, &(struct itimerspec){.it_value = {0, -1}}, NULL));
    SHOW(timerfd_settime(fd, 0, &(struct itimerspec){.it_value = {0, 1000000}}, NULL));
    SHOW(events_after(fd, POLLIN));
    SHOW(read_count(fd));
    SHOW(events(fd));
    SHOW(timerfd_settime(fd, 0, &(struct itimerspec){{0, 1000000}, {0, 1000000}}, NULL));
    usleep(10000);
    SHOW(read_count(fd) >= 10);
    SHOW(read_count(fd) >= 1);
    SHOW(timerfd_settime(fd, 0, &(struct itimerspec){.it_value = {1000, 0}}, &setting));
    SHOW(setting.it_interval.tv_nsec);
    SHOW(timerfd_gettime(fd, &setting) + (setting.it_value.tv_sec + 50) / 100);
    close(fd);
    fd = timerfd_create(CLOCK_REALTIME, 0);
    SHOW(timerfd_settime(fd, TFD_TIMER_ABSTIME, &(struct itimerspec){.it_value = {1, 0}}, NULL));
    SHOW(read_count(fd));
    close(fd);
}

static void select_stays_within_its_set(void)
{
    section("select with a count beyond its set");
    struct {
        fd_set set;
        long after[1024];
    } memory = {.after = {1}};
    SHOW(select(1 << 16, &memory.set, NULL, NULL, &(struct timeval){0}));
    SHOW(memory.after[0]);
}

int main(int argc, char **argv)
{
    begin(argc, argv);
    polling();
    select_stays_within_its_set();
    interruptions();
    epoll_modes();
    epoll_refusals();
    counters();
    timers();
}
