#include "vmm/qemu/process.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#define STACK_SIZE (64 * KIB)

/* Shared with the child until it has called exec, or has failed. */
struct start {
    const struct process_setup *setup;
    struct jail *jail;
    struct error *error;
    bool failed;
};

static bool pass_descriptors(const struct process_setup *setup, struct error *error)
{
    bool passed = close_range(STDERR_FILENO + 1, ~0U, CLOSE_RANGE_CLOEXEC) == 0;
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        passed &= dup2(setup->output, fd) == fd;
    for (size_t i = 0; i < setup->kept_count; i++)
        passed &= fcntl(setup->kept[i], F_SETFD, 0) == 0;
    return passed || fail_errno(error, "cannot pass descriptors to %s", setup->arguments[0]);
}

static bool confine(struct jail *jail, pid_t supervisor, struct error *error)
{
    if (!jail)
        return jail_die_with(supervisor, error);
    return jail_enter(jail, supervisor, error) && jail_seal_with(jail, &jail_qemu_filter, error);
}

static int run_child(void *argument)
{
    struct start *start = argument;
    const struct process_setup *setup = start->setup;
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    if (pass_descriptors(setup, start->error) &&
        confine(start->jail, setup->supervisor, start->error)) {
        execveat(setup->program, "", setup->arguments, setup->environment, AT_EMPTY_PATH);
        error_set_errno(start->error, "cannot run %s", setup->arguments[0]);
    }
    start->failed = true;
    _exit(EXIT_FAILURE);
}

pid_t process_start(const struct process_setup *setup, struct jail *jail, struct error *error)
{
    struct start start = {setup, jail, error, false};
    AUTO_FREE uint8_t *stack = memory_new(STACK_SIZE, 1);
    pid_t pid = clone(run_child, stack + STACK_SIZE, CLONE_VM | CLONE_VFORK | CLONE_PARENT, &start);
    if (pid < 0)
        error_set_errno(error, "cannot start %s", setup->arguments[0]);
    return start.failed ? -1 : pid;
}
