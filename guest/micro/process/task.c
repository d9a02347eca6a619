/* Making tasks and processes, and finding them again. */
#include "guest/micro/process/task.h"

#include <linux/sched.h>

#include "guest/micro/fs/fd.h"
#include "guest/micro/fs/fs.h"
#include "guest/micro/memory/frames.h"
#include "guest/micro/memory/heap.h"
#include "guest/micro/memory/space.h"
#include "guest/micro/process/calls.h"
#include "guest/micro/process/scheduler.h"
#include "guest/micro/x86/paging.h"

#define FIRST_ID (KERNEL_ID + 1)
#define LAST_ID 4194303
#define MOST_TASKS 16384
/* Below this, a new task is refused rather than have the kernel run out while making it. */
#define FRAMES_FOR_A_TASK 64

#define CLONE_UNDERSTOOD                                                                        \
    (CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_VFORK | CLONE_PARENT |           \
     CLONE_THREAD | CLONE_SYSVSEM | CLONE_SETTLS | CLONE_PARENT_SETTID | CLONE_CHILD_CLEARTID | \
     CLONE_DETACHED | CLONE_UNTRACED | CLONE_CHILD_SETTID | CLONE_IO | CLONE_CLEAR_SIGHAND)
#define CLONE_WHOLE_THREAD (CLONE_THREAD | CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND)

struct list all_processes;
static size_t task_count;

struct process *process_find(int id)
{
    list_for_each (process, &all_processes, struct process, link) {
        if (process->id == id)
            return process;
    }
    return NULL;
}

struct task *task_find(int id)
{
    list_for_each (process, &all_processes, struct process, link) {
        list_for_each (task, &process->tasks, struct task, link) {
            if (task->id == id)
                return task;
        }
    }
    return NULL;
}

static bool id_is_taken(int id)
{
    list_for_each (process, &all_processes, struct process, link) {
        if (process->id == id || process->group == id || process->session == id)
            return true;
    }
    return task_find(id);
}

static int new_id(void)
{
    static int last = FIRST_ID - 1;
    static bool wrapped;
    do {
        wrapped |= last == LAST_ID;
        last = last == LAST_ID ? FIRST_ID : last + 1;
    } while (wrapped && id_is_taken(last));
    return last;
}

static struct task *task_new(struct process *process, int id, void (*start)(void))
{
    struct task *task = heap_new(sizeof *task);
    task->process = process;
    task->id = id;
    task->call = -1;
    task->sleeping = true;
    task->signal_stack.ss_flags = SS_DISABLE;
    cpu_context_init(&task->context, start);
    list_append(&process->tasks, &task->link);
    task_count++;
    task_wake(task);
    return task;
}

void task_remove(struct task *task)
{
    list_remove(&task->process->tasks, &task->link);
    task->process = NULL;
    task_count--;
}

static struct process *process_new(void)
{
    struct process *process = heap_new(sizeof *process);
    process->id = new_id();
    process->started = time_monotonic();
    list_append(&all_processes, &process->link);
    return process;
}

struct process *process_first(void (*start)(void))
{
    struct process *process = process_new();
    process->group = process->session = process->id;
    process->files = fd_table_new();
    process->fs = fs_context_new();
    limits_init(process->limits);
    task_new(process, process->id, start);
    return process;
}

static struct process *process_copy(struct process *parent, uint64_t flags, int exit_signal)
{
    struct process *child = process_new();
    child->parent = flags & CLONE_PARENT ? parent->parent : parent;
    child->exit_signal = exit_signal;
    child->group = parent->group;
    child->session = parent->session;
    child->groups = parent->groups;
    child->niceness = parent->niceness;
    child->space = flags & CLONE_VM ? space_hold(parent->space) : space_copy(parent->space);
    child->files =
        flags & CLONE_FILES ? fd_table_hold(parent->files) : fd_table_copy(parent->files);
    child->fs = flags & CLONE_FS ? fs_context_hold(parent->fs) : fs_context_copy(parent->fs);
    child->program = file_hold(parent->program);
    memcpy(child->actions, parent->actions, sizeof child->actions);
    memcpy(child->limits, parent->limits, sizeof child->limits);
    memcpy(child->name, current->name, sizeof child->name);
    if (flags & CLONE_CLEAR_SIGHAND)
        signal_reset_handlers(child);
    return child;
}

/* Only a doom ends this wait early: the child is running on our stack. */
static void await_vfork(struct process *child)
{
    child->vfork_parent = current;
    current->vfork_child = child;
    while (current->vfork_child && !current->doomed)
        task_block();
    if (current->vfork_child)
        current->vfork_child->vfork_parent = NULL;
}

static int check_clone(const struct clone_args *request)
{
    uint64_t flags = request->flags;
    /* A thread shares everything, and nothing else shares handlers. */
    bool shares_handlers = flags & (CLONE_THREAD | CLONE_SIGHAND);
    if ((flags & ~CLONE_UNDERSTOOD) || request->exit_signal > SIGNAL_COUNT ||
        (shares_handlers && (flags & (CLONE_WHOLE_THREAD | CLONE_VFORK)) != CLONE_WHOLE_THREAD))
        return -EINVAL;
    if ((flags & CLONE_SETTLS) && request->tls >= USER_END)
        return -EPERM;
    if (task_count >= MOST_TASKS || current->doomed)
        return -EAGAIN;
    size_t tables = flags & CLONE_VM ? 0 : paging_count_tables(current->process->space->root);
    return frames_can_spare(FRAMES_FOR_A_TASK + tables) ? 0 : -ENOMEM;
}

static long clone_task(const struct clone_args *request)
{
    int result = check_clone(request);
    if (result < 0)
        return result;
    uint64_t flags = request->flags;
    struct process *process = current->process;
    if (!(flags & CLONE_THREAD))
        process = process_copy(process, flags, (int)request->exit_signal);
    int id = flags & CLONE_THREAD ? new_id() : process->id;

    struct task *task = task_new(process, id, cpu_return_to_agent);
    cpu_context_fork(&task->context, request->stack + request->stack_size);
    task->blocked = current->blocked;
    memcpy(task->name, current->name, sizeof task->name);
    if ((flags & (CLONE_VM | CLONE_VFORK)) != CLONE_VM)
        task->signal_stack = current->signal_stack;
    if (flags & CLONE_SETTLS)
        cpu_context_set_thread_pointer(&task->context, request->tls);
    if (flags & CLONE_CHILD_CLEARTID)
        task->clear_id_at = request->child_tid;
    /* As on Linux, a bad address here goes unreported. */
    if (flags & CLONE_CHILD_SETTID)
        user_write_in(process->space, request->child_tid, &id, sizeof id);
    if (flags & CLONE_PARENT_SETTID)
        user_write(request->parent_tid, &id, sizeof id);
    if (flags & CLONE_VFORK)
        await_vfork(process);
    return id;
}

long sys_clone(unsigned flags, user_address stack, user_address parent_id, user_address child_id,
               user_address thread_pointer)
{
    return clone_task(&(struct clone_args){
        .flags = flags & ~(unsigned)CSIGNAL,
        .exit_signal = flags & CSIGNAL,
        .stack = stack,
        .parent_tid = parent_id,
        .child_tid = child_id,
        .tls = thread_pointer,
    });
}

long sys_clone3(user_address arguments, size_t size)
{
    struct clone_args request = {0};
    if (size < CLONE_ARGS_SIZE_VER0)
        return -EINVAL;
    if (user_read(&request, arguments, min_of(size, sizeof request)) < 0)
        return -EFAULT;
    return request.set_tid_size ? -EINVAL : clone_task(&request);
}

long sys_fork(void)
{
    return sys_clone(SIGCHLD, 0, 0, 0, 0);
}

long sys_vfork(void)
{
    return sys_clone(CLONE_VM | CLONE_VFORK | SIGCHLD, 0, 0, 0, 0);
}

long sys_set_tid_address(user_address address)
{
    current->clear_id_at = address;
    return current->id;
}
