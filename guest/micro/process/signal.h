/* Signals. A set has bit N-1 for signal N, as in Linux's system calls. */
#pragma once

#include <signal.h>

#include "guest/micro/process/wait.h"

#define SIGNAL_COUNT 64
#define SIGNAL_BIT(number) (UINT64_C(1) << ((number)-1))
#define SIGNALS_UNBLOCKABLE (SIGNAL_BIT(SIGKILL) | SIGNAL_BIT(SIGSTOP))

struct process;
struct task;

/* Linux's own struct sigaction, which is not the C library's. */
struct signal_action {
    user_address handler;
    uint64_t flags;
    user_address restorer;
    uint64_t mask;
};

struct signal_queue {
    uint64_t set;
    struct list signals;
    size_t length;
};

/* Woken with POLLIN for each signal that is queued, to anyone. */
extern struct wait_queue signal_arrivals;

/* As if the current process had sent it to the current task: how SIGPIPE is raised. */
void signal_raise(int number);
/* From the kernel itself. */
void signal_from_kernel(struct process *process, int number);
/* To one task, or with a NULL `task` to any of the process. 0, or -EAGAIN if too many wait. */
int signal_send(struct process *process, struct task *task, const siginfo_t *info);
/* For a fault of the current task: fatal if it is blocked or ignored. */
void signal_force(int number, int code, user_address address);

/* Whether the task has a signal to act on, or is to die. */
bool signal_interrupts(const struct task *task);

/* The signals that wait for the current task, blocked or not. */
uint64_t signal_pending(void);
/* Takes the first waiting signal that is in `set`. False if there is none. */
bool signal_take(uint64_t set, siginfo_t *info);

/*
 * For ppoll and its kind: blocks the set at `mask` until the system call has returned and any
 * handler has been entered. A null `mask` changes nothing. 0, -EFAULT or -EINVAL.
 */
int signal_mask_during_call(user_address mask, size_t size);
/* Returns `result`. Unless that says "interrupted", the earlier mask is back before any handler. */
long signal_end_masked_call(long result);
void signal_set_blocked(uint64_t set);

/* Chooses a task for each signal that waits for the process as a whole. */
void signal_route(struct process *process);

void signal_discard(struct signal_queue *queue, uint64_t set);
void signal_discard_everywhere(struct process *process, uint64_t set);
/* The current task's alternate stack, with SS_ONSTACK if it is in use. */
stack_t signal_stack_status(void);
bool signal_is_ignored(const struct process *process, int number);
/* What execve does to handlers. */
void signal_reset_handlers(struct process *process);

/* Acts on waiting signals, on the way back to the agent. May stop or end the task. */
void signal_deliver(void);
