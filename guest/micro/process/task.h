/* Tasks, which Linux calls threads, and the processes that hold them. */
#pragma once

#include <sys/resource.h>

#include "guest/micro/process/signal.h"
#include "guest/micro/process/time.h"
#include "guest/micro/process/wait.h"
#include "guest/micro/x86/cpu.h"

#define TASK_NAME_SIZE 16
/* Each task's kernel stack. It has no guard page: keep large buffers in the heap. */
#define TASK_STACK_SIZE (32 * KIB)

/* The parent of the entry process and of orphans. Like Linux's init, it exists and is deaf. */
#define KERNEL_ID 1

/* A slice ends with an interrupt, which is dear. So it is short only once an event is waiting. */
#define TIME_SLICE (12 * MILLISECOND)
#define SHORT_TIME_SLICE (4 * MILLISECOND)

enum process_state {
    PROCESS_RUNNING,
    PROCESS_STOPPED,
    PROCESS_EXITING,
    PROCESS_ZOMBIE
};

/* Supplementary group ids. */
struct groups {
    unsigned count;
    uint32_t ids[32];
};

struct process {
    struct link link; /* in all_processes */
    int id;
    int group;
    int session;
    enum process_state state;
    struct process *parent; /* NULL for the entry process and for orphans */
    struct list tasks;

    /* A zombie has none of these four. */
    struct space *space;
    struct fd_table *files;
    struct fs_context *fs;
    struct file *program;

    struct signal_action actions[SIGNAL_COUNT];
    struct signal_queue pending;
    struct list alarms;

    int exit_signal;   /* sent to the parent at the end */
    int parent_signal; /* received at the parent's end */
    int wait_status;   /* as wait4 gives it */
    int leader_status; /* what it will be if every task just exits */
    bool unreported;   /* a stop or a continuation that no wait has collected */
    bool has_executed;
    bool out_of_memory;
    bool adopts_orphans;
    uint32_t command; /* its number, if the operator started it: see host/command.h */
    struct task *vfork_parent;
    struct wait_queue changes; /* of its children, and of its own state and tasks */

    struct rlimit limits[RLIMIT_NLIMITS];
    struct groups groups;
    int niceness;
    uint64_t started;
    uint64_t cpu_time;
    uint64_t children_cpu_time;
    size_t peak_resident;
    size_t children_peak_resident;
    char name[TASK_NAME_SIZE];
};

struct task {
    struct link link;     /* in its process */
    struct link run_link; /* in the run queue */
    struct process *process;
    int id;
    bool sleeping;
    bool signalled; /* chosen to act on a waiting signal */
    bool doomed;    /* ends before it next returns to the agent */
    struct cpu_context context;

    long call; /* the system call in progress, or -1 */
    bool call_is_restarted;
    uint64_t call_deadline;
    uint64_t blocked;
    uint64_t blocked_before_call;
    bool restore_blocked;
    struct signal_queue pending;
    stack_t signal_stack;

    struct process *vfork_child;
    user_address clear_id_at;
    user_address robust_list;
    uint64_t cpu_time;
    char name[TASK_NAME_SIZE];
};

extern struct task *current;
/* Of struct process, by `link`, oldest first. */
extern struct list all_processes;

struct process *process_find(int id);
struct task *task_find(int id);
/* As system calls name one: by its id or any of its tasks', and 0 for the current one. */
struct process *process_of(int id);

/* One that has no parent. It has no program yet, and its task starts by calling `start`. */
struct process *process_first(void (*start)(void));
void task_remove(struct task *task);
void task_set_name(const char *name);
void limits_init(struct rlimit limits[RLIMIT_NLIMITS]);

/* What SIGCHLD and waitid say of a child. `code` is a CLD_* value. */
siginfo_t process_child_info(const struct process *child, int code);

static inline int process_parent_id(const struct process *process)
{
    return process->parent ? process->parent->id : KERNEL_ID;
}
