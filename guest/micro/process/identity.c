/* Who a process is: its ids, its group and session, its name. There is one user, root. */
#include <linux/capability.h>
#include <sys/prctl.h>

#include "guest/micro/memory/user.h"
#include "guest/micro/process/calls.h"
#include "guest/micro/process/task.h"

#define UNCHANGED UINT32_MAX

struct process *process_of(int id)
{
    if (id == 0)
        return current->process;
    const struct task *task = task_find(id);
    return task ? task->process : process_find(id);
}

long sys_getpid(void)
{
    return current->process->id;
}

long sys_getppid(void)
{
    return process_parent_id(current->process);
}

long sys_gettid(void)
{
    return current->id;
}

long sys_getpgid(int id)
{
    const struct process *process = process_of(id);
    return process ? process->group : -ESRCH;
}

long sys_getpgrp(void)
{
    return current->process->group;
}

long sys_getsid(int id)
{
    const struct process *process = process_of(id);
    return process ? process->session : -ESRCH;
}

static const struct process *member_of(int group)
{
    list_for_each (process, &all_processes, struct process, link) {
        if (process->group == group)
            return process;
    }
    return NULL;
}

long sys_setpgid(int id, int group)
{
    const struct process *caller = current->process;
    struct process *process = process_of(id);
    if (group < 0)
        return -EINVAL;
    if (!process || (process != caller && process->parent != caller))
        return -ESRCH;
    if (process->session != caller->session || process->session == process->id)
        return -EPERM;
    if (process != caller && process->has_executed)
        return -EACCES;
    if (group && group != process->id) {
        const struct process *member = member_of(group);
        if (!member || member->session != caller->session)
            return -EPERM;
    }
    process->group = group ?: process->id;
    return 0;
}

long sys_setsid(void)
{
    struct process *process = current->process;
    if (member_of(process->id))
        return -EPERM;
    process->group = process->session = process->id;
    return process->id;
}

static bool stays_root(unsigned id)
{
    return id == 0 || id == UNCHANGED;
}

/* These serve for group ids too. Any id but 0 is refused, as to a root without CAP_SETUID. */
long sys_setresuid(unsigned real, unsigned effective, unsigned saved)
{
    return stays_root(real) && stays_root(effective) && stays_root(saved) ? 0 : -EPERM;
}

long sys_setreuid(unsigned real, unsigned effective)
{
    return sys_setresuid(real, effective, UNCHANGED);
}

long sys_setuid(unsigned id)
{
    return id == UNCHANGED ? -EINVAL : sys_setreuid(id, id);
}

long sys_getresuid(user_address real, user_address effective, user_address saved)
{
    uint32_t root = 0;
    return user_write(real, &root, sizeof root)
               ?: user_write(effective, &root, sizeof root) ?: user_write(saved, &root, sizeof root);
}

/* Root passes every check whatever its groups, so they need only be remembered. */
long sys_setgroups(unsigned count, user_address ids)
{
    struct groups groups = {.count = count};
    if (count > COUNT_OF(groups.ids))
        return -EINVAL;
    if (user_read(groups.ids, ids, count * sizeof *groups.ids) < 0)
        return -EFAULT;
    current->process->groups = groups;
    return 0;
}

long sys_getgroups(int room, user_address ids)
{
    const struct groups *groups = &current->process->groups;
    if (room && room < (int)groups->count)
        return -EINVAL;
    size_t size = room ? groups->count * sizeof *groups->ids : 0;
    return user_write(ids, groups->ids, size) ?: (long)groups->count;
}

long sys_capget(user_address header, user_address data)
{
    uint32_t version;
    if (user_read(&version, header, sizeof version) < 0)
        return -EFAULT;
    if (version != _LINUX_CAPABILITY_VERSION_3) {
        version = _LINUX_CAPABILITY_VERSION_3;
        return user_write(header, &version, sizeof version) ?: data ? -EINVAL : 0;
    }
    uint32_t lower = ~(uint32_t)(CAP_TO_MASK(CAP_SETUID) | CAP_TO_MASK(CAP_SETGID));
    uint32_t upper = (CAP_TO_MASK(CAP_LAST_CAP) << 1) - 1;
    struct __user_cap_data_struct all[] = {{lower, lower, 0}, {upper, upper, 0}};
    return user_write_optional(data, all, sizeof all);
}

void task_set_name(const char *name)
{
    memset(current->name, 0, sizeof current->name);
    memcpy(current->name, name, strnlen(name, sizeof current->name - 1));
    if (current->id == current->process->id)
        memcpy(current->process->name, current->name, sizeof current->name);
}

long sys_prctl(int option, uint64_t argument)
{
    struct process *process = current->process;
    char name[TASK_NAME_SIZE];
    int adopts = process->adopts_orphans;
    switch (option) {
    case PR_SET_NAME:
        if (user_read_string(name, argument, sizeof name) == -EFAULT)
            return -EFAULT;
        task_set_name(name);
        return 0;
    case PR_GET_NAME:
        return user_write(argument, current->name, sizeof current->name);
    case PR_SET_PDEATHSIG:
        if (argument > SIGNAL_COUNT)
            return -EINVAL;
        process->parent_signal = (int)argument;
        return 0;
    case PR_GET_PDEATHSIG:
        return user_write(argument, &process->parent_signal, sizeof(int));
    case PR_SET_CHILD_SUBREAPER:
        process->adopts_orphans = argument;
        return 0;
    case PR_GET_CHILD_SUBREAPER:
        return user_write(argument, &adopts, sizeof adopts);
    /* There are no core dumps and no privileges to gain, so these already hold. */
    case PR_SET_DUMPABLE:
    case PR_SET_NO_NEW_PRIVS:
    case PR_SET_KEEPCAPS:
        return 0;
    case PR_GET_DUMPABLE:
    case PR_GET_NO_NEW_PRIVS:
        return 1;
    default:
        return -EINVAL;
    }
}
