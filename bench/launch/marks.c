/*
 * Preloaded into an unchanged rvm, this times a launch's phases by the calls that end them. At the
 * exit it appends their lengths, in milliseconds, as one line of the file $BENCH_MARKS.
 */
#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/pidfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>

enum mark {
    LOADED,
    VMM_SPAWNED,
    VERIFIED,
    ATTESTED,
    AGENT_ENDED,
    LOG_CLOSED,
    VM_GONE,
    MARK_COUNT
};

static double marks[MARK_COUNT];

/* Only the first time counts. */
static void mark(enum mark which)
{
    struct timespec now;
    if (marks[which] == 0 && clock_gettime(CLOCK_MONOTONIC, &now) == 0)
        marks[which] = (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

#define REAL(function) ((__typeof__(function) *)dlsym(RTLD_NEXT, #function))

__attribute__((constructor)) static void begin(void)
{
    mark(LOADED);
}

int pidfd_open(pid_t pid, unsigned flags)
{
    mark(VMM_SPAWNED);
    return REAL(pidfd_open)(pid, flags);
}

/* The supervisor asks whether the VM is built. */
ssize_t recv(int fd, void *buf, size_t n, int flags)
{
    mark(VERIFIED);
    return REAL(recv)(fd, buf, n, flags);
}

int epoll_wait(int epfd, struct epoll_event *events, int maxevents, int timeout)
{
    mark(ATTESTED);
    return REAL(epoll_wait)(epfd, events, maxevents, timeout);
}

int pidfd_send_signal(int pidfd, int sig, siginfo_t *info, unsigned flags)
{
    mark(AGENT_ENDED);
    return REAL(pidfd_send_signal)(pidfd, sig, info, flags);
}

int waitid(idtype_t idtype, id_t id, siginfo_t *infop, int options)
{
    mark(LOG_CLOSED);
    return REAL(waitid)(idtype, id, infop, options);
}

__attribute__((destructor)) static void end(void)
{
    mark(VM_GONE);
    const char *path = getenv("BENCH_MARKS");
    FILE *file = path ? fopen(path, "ae") : NULL;
    for (size_t i = 1; file && i < MARK_COUNT; i++) {
        if (marks[i] < marks[i - 1])
            abort(); /* the launch no longer makes these calls in this order */
        fprintf(file, "%.3f%c", marks[i] - marks[i - 1], i + 1 < MARK_COUNT ? ' ' : '\n');
    }
    if (!file || fclose(file) != 0)
        abort();
}
