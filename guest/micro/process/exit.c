#include "guest/micro/process/exit.h"

#include <sys/wait.h>

#include "guest/micro/fs/fd.h"
#include "guest/micro/fs/fs.h"
#include "guest/micro/host/command.h"
#include "guest/micro/host/session.h"
#include "guest/micro/ipc/remote.h"
#include "guest/micro/memory/frames.h"
#include "guest/micro/memory/heap.h"
#include "guest/micro/memory/space.h"
#include "guest/micro/process/alarm.h"
#include "guest/micro/process/calls.h"
#include "guest/micro/process/futex.h"
#include "guest/micro/process/scheduler.h"
#include "guest/micro/x86/paging.h"

struct process *entry_process;

static struct frame_exit exit_of(const struct process *process)
{
    int status = process->wait_status;
    if (process->out_of_memory)
        return (struct frame_exit){EXIT_CAUSE_OUT_OF_MEMORY, 0};
    if (WIFSIGNALED(status))
        return (struct frame_exit){EXIT_CAUSE_SIGNALLED, (uint32_t)WTERMSIG(status)};
    return (struct frame_exit){EXIT_CAUSE_EXITED, (uint32_t)WEXITSTATUS(status)};
}

/* The run ends with its entry process, whatever else still lives or holds the output. */
static _Noreturn void end_run(void)
{
    list_for_each (process, &all_processes, struct process, link) {
        if (process->space)
            space_write_back(process->space, 0, USER_END);
    }
    remote_finish_all();
    struct frame_exit exit = exit_of(entry_process);
    session_end(exit.cause, exit.value);
}

void exit_run_out_of_memory(void)
{
    session_end(EXIT_CAUSE_OUT_OF_MEMORY, 0);
}

void exit_process(struct process *process, int wait_status)
{
    if (process->state >= PROCESS_EXITING)
        return;
    process->state = PROCESS_EXITING;
    process->wait_status = wait_status;
    process->unreported = false;
    list_for_each (task, &process->tasks, struct task, link) {
        task->doomed = true;
        task_wake(task);
    }
}

void exit_notify_parent(struct process *process, int code)
{
    struct process *parent = process->parent;
    if (!parent)
        return;
    bool ended = process->state == PROCESS_ZOMBIE;
    siginfo_t info = process_child_info(process, code);
    if (ended)
        info.si_signo = process->exit_signal;
    if (info.si_signo && (ended || !(parent->actions[SIGCHLD - 1].flags & SA_NOCLDSTOP)))
        signal_send(parent, NULL, &info);
    wait_queue_wake(&parent->changes, 0);
}

void exit_reap(struct process *process)
{
    list_remove(&all_processes, &process->link);
    heap_free(process);
}

static bool wants_zombies(const struct process *parent)
{
    return parent && parent->actions[SIGCHLD - 1].handler != (uintptr_t)SIG_IGN &&
           !(parent->actions[SIGCHLD - 1].flags & SA_NOCLDWAIT);
}

static void become_zombie(struct process *process)
{
    process->state = PROCESS_ZOMBIE;
    exit_notify_parent(process, WIFSIGNALED(process->wait_status) ? CLD_KILLED : CLD_EXITED);
    if (!wants_zombies(process->parent))
        exit_reap(process);
}

static void give_up_children(struct process *process)
{
    struct process *heir = process->parent;
    while (heir && !heir->adopts_orphans)
        heir = heir->parent;
    list_for_each (child, &all_processes, struct process, link) {
        if (child->parent != process)
            continue;
        child->parent = heir;
        child->exit_signal = SIGCHLD;
        if (child->state == PROCESS_ZOMBIE)
            become_zombie(child);
        else if (child->parent_signal)
            signal_from_kernel(child, child->parent_signal);
    }
}

static void release_resources(struct process *process)
{
    alarms_delete(process, false);
    struct space *space = process->space;
    process->peak_resident = max_of(process->peak_resident, space->peak_resident);
    process->space = NULL;
    space_drop(space);
    fd_table_drop(process->files);
    process->files = NULL;
    fs_context_drop(process->fs);
    process->fs = NULL;
    file_drop(process->program);
    process->program = NULL;
    signal_discard(&process->pending, UINT64_MAX);
}

void exit_leave_space(void)
{
    struct process *process = current->process;
    /* A process that is ending may have lost its pages, but only others could see these words. */
    futex_release_robust_list();
    uint32_t zero = 0;
    if (current->clear_id_at && user_write(current->clear_id_at, &zero, sizeof zero) == 0)
        futex_wake_one(current->clear_id_at);
    current->clear_id_at = 0;

    if (process->vfork_parent && process->tasks.first == process->tasks.last) {
        process->vfork_parent->vfork_child = NULL;
        task_wake(process->vfork_parent);
        process->vfork_parent = NULL;
    }
}

void exit_task(void)
{
    struct process *process = current->process;
    bool is_last = process->tasks.first == process->tasks.last;
    if (is_last)
        exit_process(process, process->leader_status);
    if (process == entry_process && process->state == PROCESS_EXITING)
        end_run();

    exit_leave_space();
    signal_discard(&current->pending, UINT64_MAX);
    if (is_last) {
        release_resources(process);
        command_end(process, exit_of(process));
    }
    scheduler_account();
    task_remove(current);
    if (is_last) {
        give_up_children(process);
        become_zombie(process);
    } else {
        signal_route(process);
        wait_queue_wake(&process->changes, 0);
    }
    scheduler_retire();
}

long sys_exit(int status)
{
    if (current->id == current->process->id)
        current->process->leader_status = W_EXITCODE(status & 0xff, 0);
    exit_task();
}

long sys_exit_group(int status)
{
    exit_process(current->process, W_EXITCODE(status & 0xff, 0));
    exit_task();
}

static size_t frames_held_by(const struct space *space)
{
    size_t count = 0;
    const page_entry *entry;
    for (user_address at = 0; (entry = paging_next(space->root, &at, USER_END)); at += PAGE_BYTES)
        count += frame_is_counted(paging_frame(*entry));
    return count;
}

bool exit_kill_for_memory(void)
{
    if (current->doomed)
        return false;
    struct space *largest = current->process->space;
    size_t most = 0;
    list_for_each (process, &all_processes, struct process, link) {
        size_t held = process->space ? frames_held_by(process->space) : 0;
        if (held > most) {
            largest = process->space;
            most = held;
        }
    }
    list_for_each (process, &all_processes, struct process, link) {
        if (process->space != largest || process->state >= PROCESS_EXITING)
            continue;
        process->out_of_memory = true;
        if (process != entry_process)
            session_report_oom_kill(process->name);
        exit_process(process, SIGKILL);
    }
    if (current->doomed)
        return false;
    /* Its tasks will not run again but to exit, and we cannot wait here for that. */
    space_discard(largest, 0, USER_END);
    return true;
}
