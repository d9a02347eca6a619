#include "guest/linux/run/precedence.h"

#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "guest/linux/init.h"

#define INIT_THREAD 1
#define USUAL (SCHED_BATCH | SCHED_RESET_ON_FORK)
#define RAISED (SCHED_FIFO | SCHED_RESET_ON_FORK)
/* So that a busy agent cannot hold up a signal. */
#define MOST_FAVOURED (-20)

static int writes; /* an epoll */
static _Atomic bool is_raised;

/* musl's own sched_setscheduler always fails. */
static void schedule_init(int policy)
{
    struct sched_param parameters = {.sched_priority = policy != USUAL};
    MUST(syscall(SYS_sched_setscheduler, INIT_THREAD, policy, &parameters));
}

static void *raise_on_writes(void *unused)
{
    for (;;) {
        struct epoll_event event;
        epoll_wait(writes, &event, 1, -1);
        schedule_init(RAISED);
        is_raised = true;
    }
    return unused;
}

void precedence_open(void)
{
    /* A thread that did not block SIGCHLD would take it from the loop, and ignore it. */
    sigset_t all;
    sigfillset(&all);
    MUST(sigprocmask(SIG_BLOCK, &all, NULL));
    pthread_t thread;
    writes = MUST(epoll_create1(EPOLL_CLOEXEC));
    MUST(setpriority(PRIO_PROCESS, INIT_THREAD, MOST_FAVOURED));
    /* The thread inherits this, so it is in time for the very first write. */
    schedule_init(SCHED_FIFO);
    INVARIANT(pthread_create(&thread, NULL, raise_on_writes, NULL) == 0);
    schedule_init(USUAL);
}

void precedence_watch(int pipe)
{
    MUST(
        epoll_ctl(writes, EPOLL_CTL_ADD, pipe, &(struct epoll_event){.events = EPOLLIN | EPOLLET}));
}

int precedence_drop(void)
{
    return errno_of(syscall(SYS_sched_setscheduler, 0, SCHED_OTHER, &(struct sched_param){0}));
}

void precedence_yield(void)
{
    /* Init may have been raised in the middle of a turn, with the write still to come to. */
    if (!is_raised || await_ready(loop.epoll, POLLIN, 0))
        return;
    is_raised = false;
    schedule_init(USUAL);
}
