#include "support/thread.h"

#include <errno.h>
#include <signal.h>

#include "support/cores.h"

static bool start(pthread_t *thread, const pthread_attr_t *attributes, void *(*work)(void *),
                  void *argument)
{
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    INVARIANT(pthread_sigmask(SIG_SETMASK, &all, &before) == 0);
    int code = pthread_create(thread, attributes, work, argument);
    INVARIANT(pthread_sigmask(SIG_SETMASK, &before, NULL) == 0);
    errno = code;
    return code == 0;
}

bool thread_start(pthread_t *thread, void *(*work)(void *), void *argument)
{
    return start(thread, NULL, work, argument);
}

bool thread_start_aside(pthread_t *thread, void *(*work)(void *), void *argument)
{
    cpu_set_t others;
    pthread_attr_t attributes;
    INVARIANT(pthread_attr_init(&attributes) == 0);
    bool started = cores_find_others(&others) &&
                   pthread_attr_setaffinity_np(&attributes, sizeof others, &others) == 0 &&
                   start(thread, &attributes, work, argument);
    pthread_attr_destroy(&attributes);
    return started || thread_start(thread, work, argument);
}
