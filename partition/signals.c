#include "partition/signals.h"

#include <signal.h>
#include <sys/signalfd.h>

static sigset_t forwarded_signals(void)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGINT);
    sigaddset(&set, SIGTERM);
    sigaddset(&set, SIGQUIT);
    sigaddset(&set, SIGUSR1);
    sigaddset(&set, SIGUSR2);
    /* A blocked signal is queued even while it is ignored, which would undo nohup. */
    struct sigaction hangup;
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN)
        sigaddset(&set, SIGHUP);
    return set;
}

void signals_ignore_failed_writes(void)
{
    /* A write that fails must come back as an error, so that the log can be closed. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
}

void signals_hold(void)
{
    sigset_t set = forwarded_signals();
    INVARIANT(sigprocmask(SIG_BLOCK, &set, NULL) == 0);
}

int signals_open(struct error *error)
{
    sigset_t set = forwarded_signals();
    int signals = signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC);
    if (signals < 0)
        error_set_errno(error, "cannot watch for signals");
    return signals;
}

void signals_release(void)
{
    sigset_t set = forwarded_signals();
    /* One that came too late for the agent must not change the status that the log records. */
    while (sigtimedwait(&set, NULL, &(struct timespec){0}) > 0) {
    }
    INVARIANT(sigprocmask(SIG_UNBLOCK, &set, NULL) == 0);
}
