#include "broker/process/keeper/start.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "broker/process/executable.h"
#include "broker/process/keeper/family.h"
#include "broker/process/keeper/filter.h"
#include "broker/process/keeper/landlock.h"
#include "support/descriptor.h"

/* What the new process tells the keeper, through memory that they share. */
struct report {
    int listener;
    bool failed;
    struct error error;
};

/* The hard limit too, so that it cannot be raised again. */
static bool lower_limit(int resource, uint64_t most)
{
    struct rlimit limit;
    if (getrlimit(resource, &limit) < 0)
        return false;
    if (most < limit.rlim_max)
        limit.rlim_max = most;
    limit.rlim_cur = limit.rlim_max;
    return setrlimit(resource, &limit) == 0;
}

static bool set_limits(const struct resource_limits *limits, struct error *error)
{
    const struct {
        int resource;
        uint64_t most;
    } rows[] = {
        {RLIMIT_CPU, limits->cpu_seconds},       {RLIMIT_AS, limits->address_space_bytes},
        {RLIMIT_NPROC, limits->max_processes},   {RLIMIT_FSIZE, limits->max_file_size_bytes},
        {RLIMIT_NOFILE, limits->max_open_files},
    };
    bool ok = lower_limit(RLIMIT_CORE, 0);
    for (size_t i = 0; ok && i < COUNT_OF(rows); i++)
        ok = rows[i].most == 0 || lower_limit(rows[i].resource, rows[i].most);
    return ok || fail_errno(error, "cannot set its limits");
}

/* Stops sharing the keeper's descriptors, and leaves only the slots open across the exec. */
static bool arrange_descriptors(const struct keeper_order_head *head, struct error *error)
{
    bool ok = close_range(0, ~0U, CLOSE_RANGE_UNSHARE | CLOSE_RANGE_CLOEXEC) == 0;
    int aside[SLOT_COUNT];
    for (int slot = 0; slot < SLOT_COUNT; slot++)
        aside[slot] = fcntl(head->slots[slot], F_DUPFD_CLOEXEC, SLOT_COUNT);
    for (int slot = 0; ok && slot < SLOT_COUNT; slot++) {
        int flags = slot == SLOT_PROGRAM && !head->is_script ? O_CLOEXEC : 0;
        ok = head->slots[slot] < 0 || dup3(aside[slot], slot, flags) == slot;
    }
    return ok || fail_errno(error, "cannot arrange its descriptors");
}

static bool check_untouched(const struct keeper_order_head *head, struct error *error)
{
    return executable_is_untouched(head->slots[SLOT_PROGRAM], &head->hashed_as) ||
           fail(error, ERROR_VERIFICATION, "its file was changed as it started");
}

/* Returns only if it fails. The keeper sleeps meanwhile, so no mediated call may be made. */
static bool become_program(const struct keeper_order *order, int ruleset, struct span filter,
                           struct report *report)
{
    const struct keeper_order_head *head = &order->head;
    struct error *error = &report->error;
    sigset_t none;
    sigemptyset(&none);
    if (setsid() < 0 || prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 ||
        sigprocmask(SIG_SETMASK, &none, NULL) < 0)
        return fail_errno(error, "cannot give it a session of its own");
    if (fchdir(head->working_folder) < 0)
        return fail_errno(error, "cannot enter its working folder");
    if (!check_untouched(head, error) || (head->landlock_abi && !landlock_enter(ruleset, error)))
        return false;
    report->listener = filter_enter(filter, error);
    if (report->listener < 0 && !head->may_lack_seccomp)
        return fail_advising(error, "to run without it: --waive seccomp");
    if (!arrange_descriptors(head, error) || !set_limits(&head->limits, error))
        return false;
    execveat(SLOT_PROGRAM, "", (char *const *)order->arguments.items,
             (char *const *)order->environment.items, AT_EMPTY_PATH);
    error_set_errno(error, "cannot execute it");
    return fail_advising(error, "its interpreter must be in a system folder or in read_paths");
}

/* An interpreter may read from the very descriptor, whose offset must not be shared. */
static bool reopen_program(struct keeper_order_head *head, struct error *error)
{
    int *program = &head->slots[SLOT_PROGRAM];
    *program = open(descriptor_path(*program).text, O_RDONLY | O_CLOEXEC);
    return *program >= 0 || fail_errno(error, "cannot open its file");
}

bool start_program(struct keeper_order *order, struct started *started, struct error *error)
{
    struct keeper_order_head *head = &order->head;
    head->limits.max_processes += family_count_user_tasks();
    AUTO_BUFFER struct buffer filter = {0};
    if (!reopen_program(head, error) || !filter_build(head, &filter, error))
        return false;
    AUTO_FD int ruleset = head->landlock_abi ? landlock_build(order, error) : -1;
    if (head->landlock_abi && ruleset < 0)
        return false;
    struct report *report =
        mmap(NULL, sizeof *report, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (report == MAP_FAILED)
        return fail_errno(error, "cannot make its process");
    report->listener = -1;

    /* As fork, but we sleep until the exec, and the listener that it makes is ours too. */
    started->pid = (pid_t)syscall(SYS_clone, CLONE_VFORK | CLONE_FILES | SIGCHLD, 0, 0, 0, 0);
    if (started->pid < 0)
        return fail_errno(error, "cannot make its process");
    if (started->pid == 0) {
        report->failed = !become_program(order, ruleset, buffer_span(&filter), report);
        _exit(EXIT_FAILURE);
    }
    started->listener = report->listener;
    *error = report->error;
    /* From the exec on, the kernel lets nobody write to a binary that is running. */
    return !report->failed && check_untouched(head, error);
}
