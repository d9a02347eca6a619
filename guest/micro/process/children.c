/* Waiting for a child to stop, continue or end. */
#include <sys/wait.h>

#include "guest/micro/memory/user.h"
#include "guest/micro/process/calls.h"
#include "guest/micro/process/exit.h"

#define WAIT_ANY_KIND (__WALL | __WCLONE | __WNOTHREAD)

struct report {
    siginfo_t info;
    int wait_status;
};

siginfo_t process_child_info(const struct process *child, int code)
{
    int status = child->wait_status;
    siginfo_t info = {.si_signo = SIGCHLD, .si_code = code};
    info.si_pid = child->id;
    info.si_status = code == CLD_CONTINUED ? SIGCONT
                     : code == CLD_KILLED  ? WTERMSIG(status)
                                           : WEXITSTATUS(status);
    return info;
}

/* The CLD_* news of this child that `options` asks for, or 0. */
static int news_of(const struct process *child, unsigned options)
{
    if (child->state == PROCESS_ZOMBIE && (options & WEXITED))
        return WIFSIGNALED(child->wait_status) ? CLD_KILLED : CLD_EXITED;
    if (child->unreported && child->state == PROCESS_STOPPED && (options & WSTOPPED))
        return CLD_STOPPED;
    if (child->unreported && child->state == PROCESS_RUNNING && (options & WCONTINUED))
        return CLD_CONTINUED;
    return 0;
}

static int collect(struct process *child, unsigned options, user_address usage)
{
    struct process *parent = current->process;
    uint64_t cpu_time = child->cpu_time + child->children_cpu_time;
    size_t peak = max_of(child->peak_resident, child->children_peak_resident);
    if (!(options & WNOWAIT)) {
        child->unreported = false;
        if (child->state == PROCESS_ZOMBIE) {
            parent->children_cpu_time += cpu_time;
            parent->children_peak_resident = max_of(parent->children_peak_resident, peak);
            exit_reap(child);
        }
    }
    return usage ? usage_write(usage, cpu_time, peak) : 0;
}

/* Leaves the report zeroed where WNOHANG finds nothing. */
static int await_child(idtype_t type, int id, unsigned options, user_address usage,
                       struct report *report)
{
    struct process *parent = current->process;
    *report = (struct report){0};
    if (type == P_PGID && id == 0)
        id = parent->group;
    for (;;) {
        bool any = false;
        list_for_each (child, &all_processes, struct process, link) {
            if (child->parent != parent || (type == P_PID && child->id != id) ||
                (type == P_PGID && child->group != id))
                continue;
            any = true;
            int code = news_of(child, options);
            if (code) {
                *report = (struct report){process_child_info(child, code), child->wait_status};
                return collect(child, options, usage);
            }
        }
        if (!any)
            return -ECHILD;
        if (options & WNOHANG)
            return 0;
        int result = wait_on(&parent->changes, FOREVER);
        if (result < 0)
            return result;
    }
}

long sys_wait4(int id, user_address status, unsigned options, user_address usage)
{
    if (options & ~(WNOHANG | WUNTRACED | WCONTINUED | WAIT_ANY_KIND))
        return -EINVAL;
    if (id == INT32_MIN)
        return -ESRCH;
    idtype_t type = id > 0 ? P_PID : id == -1 ? P_ALL : P_PGID;
    struct report report;
    int result = await_child(type, id < 0 ? -id : id, options | WEXITED, usage, &report);
    if (result < 0 || !report.info.si_pid)
        return result;
    return user_write_optional(status, &report.wait_status, sizeof(int)) ?: report.info.si_pid;
}

long sys_waitid(unsigned type, int id, user_address info, unsigned options, user_address usage)
{
    unsigned events = WEXITED | WSTOPPED | WCONTINUED;
    if (type > P_PGID || !(options & events) ||
        (options & ~(events | WNOHANG | WNOWAIT | WAIT_ANY_KIND)))
        return -EINVAL;
    struct report report;
    return await_child(type, id, options, usage, &report)
               ?: user_write_optional(info, &report.info, sizeof report.info);
}
