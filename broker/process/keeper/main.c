/*
 * rvm-keeper: starts one host program in its jail, and stays outside it until every process of the
 * program is gone. Only a supervisor starts it: see order.h. It is a program of its own so that no
 * key was ever in its memory, and so that it can clean up after a supervisor that was killed.
 */
#include <errno.h>
#include <linux/capability.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "broker/process/keeper/family.h"
#include "broker/process/keeper/mediate.h"
#include "broker/process/keeper/start.h"
#include "broker/process/scratch.h"
#include "support/clock.h"
#include "support/file.h"

#define MAX_ORDER_SIZE (16 * MIB)
#define MICROSECOND (MILLISECOND / 1000)

static bool take_order(struct keeper_order *order, struct buffer *bytes)
{
    struct error unreadable;
    return lseek(STDIN_FILENO, 0, SEEK_SET) == 0 &&
           file_read_fd(STDIN_FILENO, "the order", MAX_ORDER_SIZE, bytes, &unreadable) &&
           keeper_order_take(order, buffer_span(bytes));
}

/* An ignored signal stays so across an exec. The C library would not reset the two that it uses. */
static void reset_signals(void)
{
    static const uint64_t default_action[4] = {0};
    for (int number = 1; number < NSIG; number++)
        syscall(SYS_rt_sigaction, number, default_action, NULL, sizeof(uint64_t));
}

/* The program inherits the loss of privileges. Returns a descriptor for our signals, or -1. */
static int prepare_process(struct error *error)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {{0}};
    sigset_t all;
    sigfillset(&all);
    reset_signals();
    int signals = -1;
    if (prctl(PR_SET_NAME, KEEPER_FILE) == 0 && prctl(PR_SET_CHILD_SUBREAPER, 1) == 0 &&
        prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 && syscall(SYS_capset, &header, none) == 0 &&
        sigprocmask(SIG_BLOCK, &all, NULL) == 0)
        signals = signalfd(-1, &all, SFD_CLOEXEC);
    if (signals < 0)
        error_set_errno(error, "cannot drop its privileges");
    return signals;
}

/* Reaps the orphans that have come to us. True once the first process is among the dead. */
static bool reap(pid_t first, struct child_ending *ending)
{
    int status = 0;
    for (pid_t pid = 0; pid != first;) {
        pid = waitpid(-1, &status, WNOHANG | __WALL);
        if (pid <= 0)
            return false;
    }
    ending->cause = WIFEXITED(status) ? CHILD_EXITED : CHILD_SIGNALLED;
    ending->value = WIFEXITED(status) ? WEXITSTATUS(status) : WTERMSIG(status);
    return true;
}

static bool is_told_to_stop(int signals)
{
    struct signalfd_siginfo received;
    return read(signals, &received, sizeof received) != sizeof received ||
           received.ssi_signo == SIGTERM || received.ssi_signo == SIGINT;
}

static void watch(const struct keeper_order_head *order, const struct started *started, int signals,
                  struct child_ending *ending)
{
    struct pollfd watched[] = {
        {.fd = signals, .events = POLLIN},
        {.fd = order->control, .events = POLLIN},
        {.fd = started->listener, .events = POLLIN},
    };
    struct pollfd *signalled = &watched[0];
    struct pollfd *control = &watched[1];
    struct pollfd *listener = &watched[2];
    ending->cause = CHILD_STOPPED;
    while (TEMP_FAILURE_RETRY(poll(watched, COUNT_OF(watched), -1)) > 0) {
        if (signalled->revents && (is_told_to_stop(signals) || reap(started->pid, ending)))
            return;
        if (control->revents)
            return;
        if (listener->revents & POLLIN)
            mediate_call(listener->fd, order);
        else if (listener->revents)
            listener->fd = -1;
    }
}

static uint64_t cpu_time_of(int who)
{
    struct rusage usage;
    INVARIANT(getrusage(who, &usage) == 0);
    return (uint64_t)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * SECOND +
           (uint64_t)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * MICROSECOND;
}

int main(int count, char **arguments)
{
    (void)arguments;
    AUTO_BUFFER struct buffer bytes = {0};
    AUTO_KEEPER_ORDER struct keeper_order order = {0};
    if (count != 1 || !take_order(&order, &bytes)) {
        fputs(KEEPER_FILE " is a part of rvm, which starts it; use `rvm run`\n", stderr);
        return ERROR_USAGE;
    }

    struct child_ending ending = {.cause = CHILD_FAILED};
    struct started started = {.listener = -1};
    int signals = prepare_process(&ending.error);
    if (signals >= 0 && start_program(&order, &started, &ending.error)) {
        for (int slot = SLOT_INPUT; slot <= SLOT_ERRORS; slot++)
            fd_release(&order.head.slots[slot]);
        watch(&order.head, &started, signals, &ending);
    }
    family_end();
    scratch_remove(order.head.scratch);
    ending.cpu_time = cpu_time_of(RUSAGE_CHILDREN) + cpu_time_of(RUSAGE_SELF);
    send(order.head.control, &ending, sizeof ending, MSG_NOSIGNAL);
    return EXIT_SUCCESS;
}
