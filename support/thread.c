#include "support/thread.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>

bool thread_start(pthread_t *thread, void *(*work)(void *), void *argument)
{
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    INVARIANT(pthread_sigmask(SIG_SETMASK, &all, &before) == 0);
    int code = pthread_create(thread, NULL, work, argument);
    INVARIANT(pthread_sigmask(SIG_SETMASK, &before, NULL) == 0);
    errno = code;
    return code == 0;
}

size_t thread_count_cores(void)
{
    cpu_set_t cores;
    return sched_getaffinity(0, sizeof cores, &cores) == 0 ? (size_t)CPU_COUNT(&cores) : 1;
}
