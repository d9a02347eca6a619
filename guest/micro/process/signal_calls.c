/* The system calls for signals. */
#include "guest/micro/memory/user.h"
#include "guest/micro/process/calls.h"
#include "guest/micro/process/task.h"

#define SMALLEST_SIGNAL_STACK 2048

static bool is_signal(int number)
{
    return number > 0 && number <= SIGNAL_COUNT;
}

static int read_set(user_address from, size_t size, uint64_t *set)
{
    return size == sizeof *set ? user_read(set, from, sizeof *set) : -EINVAL;
}

long sys_rt_sigaction(int number, user_address in, user_address out, size_t size)
{
    struct process *process = current->process;
    if (size != sizeof(uint64_t) || !is_signal(number) ||
        (in && (SIGNAL_BIT(number) & SIGNALS_UNBLOCKABLE)))
        return -EINVAL;
    struct signal_action old = process->actions[number - 1];
    if (in) {
        struct signal_action action;
        if (user_read(&action, in, sizeof action) < 0)
            return -EFAULT;
        action.mask &= ~SIGNALS_UNBLOCKABLE;
        process->actions[number - 1] = action;
        if (signal_is_ignored(process, number))
            signal_discard_everywhere(process, SIGNAL_BIT(number));
    }
    return user_write_optional(out, &old, sizeof old);
}

long sys_rt_sigprocmask(int how, user_address in, user_address out, size_t size)
{
    uint64_t old = current->blocked;
    uint64_t set;
    if (size != sizeof set)
        return -EINVAL;
    if (in) {
        if (user_read(&set, in, sizeof set) < 0)
            return -EFAULT;
        if (how != SIG_BLOCK && how != SIG_UNBLOCK && how != SIG_SETMASK)
            return -EINVAL;
        signal_set_blocked(how == SIG_BLOCK ? old | set : how == SIG_UNBLOCK ? old & ~set : set);
    }
    return user_write_optional(out, &old, sizeof old);
}

long sys_rt_sigpending(user_address out, size_t size)
{
    uint64_t set = signal_pending() & current->blocked;
    return size <= sizeof set ? user_write(out, &set, size) : -EINVAL;
}

int signal_mask_during_call(user_address mask, size_t size)
{
    uint64_t set;
    int result = mask ? read_set(mask, size, &set) : 0;
    if (!mask || result < 0)
        return result;
    current->blocked_before_call = current->blocked;
    current->restore_blocked = true;
    signal_set_blocked(set);
    return 0;
}

long signal_end_masked_call(long result)
{
    if (current->restore_blocked && result != -EINTR && result != -ERESTART_UNHANDLED) {
        current->restore_blocked = false;
        signal_set_blocked(current->blocked_before_call);
    }
    return result;
}

long sys_pause(void)
{
    while (task_sleep(FOREVER) == 0) {
    }
    return -ERESTART_UNHANDLED;
}

long sys_rt_sigsuspend(user_address mask, size_t size)
{
    return (mask ? signal_mask_during_call(mask, size) : -EFAULT) ?: sys_pause();
}

long sys_rt_sigtimedwait(user_address in, user_address out, user_address timeout, size_t size)
{
    uint64_t set;
    uint64_t span = FOREVER;
    int result = read_set(in, size, &set) ?: timeout ? time_read_timespec(timeout, &span) : 0;
    if (result < 0)
        return result;
    uint64_t deadline = time_after(span);
    siginfo_t info;
    while (!signal_take(set & ~SIGNALS_UNBLOCKABLE, &info)) {
        result = wait_on(&signal_arrivals, deadline);
        if (result < 0)
            return result == -ETIMEDOUT ? -EAGAIN : -EINTR;
    }
    return user_write_optional(out, &info, sizeof info) ?: info.si_signo;
}

stack_t signal_stack_status(void)
{
    stack_t stack = current->signal_stack;
    if (cpu_agent_stack() - (uintptr_t)stack.ss_sp - 1 < stack.ss_size)
        stack.ss_flags |= SS_ONSTACK;
    return stack;
}

static int set_signal_stack(stack_t stack)
{
    if (signal_stack_status().ss_flags & SS_ONSTACK)
        return -EPERM;
    if (stack.ss_flags == SS_DISABLE)
        stack = (stack_t){.ss_flags = SS_DISABLE};
    else if (stack.ss_flags & ~SS_ONSTACK)
        return -EINVAL;
    else if (stack.ss_size < SMALLEST_SIGNAL_STACK)
        return -ENOMEM;
    stack.ss_flags &= SS_DISABLE;
    current->signal_stack = stack;
    return 0;
}

long sys_sigaltstack(user_address in, user_address out)
{
    stack_t old = signal_stack_status();
    stack_t stack;
    int result = in ? user_read(&stack, in, sizeof stack) ?: set_signal_stack(stack) : 0;
    return result ?: user_write_optional(out, &old, sizeof old);
}

long sys_rt_sigreturn(void)
{
    uint64_t blocked;
    stack_t stack;
    /* What the interrupted code had in its result register is not a result of this call. */
    current->call = -1;
    if (cpu_leave_handler(&blocked, &stack) < 0) {
        signal_force(SIGSEGV, SI_KERNEL, 0);
        return 0;
    }
    signal_set_blocked(blocked);
    set_signal_stack(stack);
    return cpu_call_result();
}

static siginfo_t from_current(int number, int code)
{
    siginfo_t info = {.si_signo = number, .si_code = code};
    info.si_pid = current->process->id;
    return info;
}

/* Signal 0 only asks whether the target exists. */
static int send_checked(struct process *process, struct task *task, const siginfo_t *info)
{
    if (info->si_signo && !is_signal(info->si_signo))
        return -EINVAL;
    if (!process)
        return -ESRCH;
    return info->si_signo ? signal_send(process, task, info) : 0;
}

static int send_to_task(int process_id, int task_id, const siginfo_t *info)
{
    if (task_id <= 0 || process_id < 0)
        return -EINVAL;
    struct task *task = task_find(task_id);
    bool found = task && (!process_id || task->process->id == process_id);
    return send_checked(found ? task->process : NULL, task, info);
}

long sys_kill(int id, int number)
{
    siginfo_t info = from_current(number, SI_USER);
    if (id == KERNEL_ID)
        return !number || is_signal(number) ? 0 : -EINVAL;
    if (id > 0)
        return send_checked(process_of(id), NULL, &info);
    long group = id ? -(long)id : current->process->group;
    int result = -ESRCH;
    list_for_each (process, &all_processes, struct process, link) {
        if (id == -1 ? process != current->process : process->group == group)
            result = send_checked(process, NULL, &info);
    }
    return result;
}

long sys_tgkill(int process_id, int task_id, int number)
{
    siginfo_t info = from_current(number, SI_TKILL);
    return process_id ? send_to_task(process_id, task_id, &info) : -EINVAL;
}

long sys_tkill(int task_id, int number)
{
    siginfo_t info = from_current(number, SI_TKILL);
    return send_to_task(0, task_id, &info);
}

long sys_rt_sigqueueinfo(int id, int number, user_address in)
{
    siginfo_t info;
    if (user_read(&info, in, sizeof info) < 0)
        return -EFAULT;
    info.si_signo = number;
    return send_checked(process_find(id), NULL, &info);
}

long sys_rt_tgsigqueueinfo(int process_id, int task_id, int number, user_address in)
{
    siginfo_t info;
    if (user_read(&info, in, sizeof info) < 0)
        return -EFAULT;
    info.si_signo = number;
    return process_id ? send_to_task(process_id, task_id, &info) : -EINVAL;
}
