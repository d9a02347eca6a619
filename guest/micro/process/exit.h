/* The end of a task, of a process, and of the run. */
#pragma once

#include "guest/micro/process/task.h"

extern struct process *entry_process;

_Noreturn void exit_task(void);

/* Dooms every task of the process, which will report `wait_status`. The first cause counts. */
void exit_process(struct process *process, int wait_status);

/* Tells the parent of a stop, a continuation or the end. `code` is a CLD_* value. */
void exit_notify_parent(struct process *process, int code);

/* What a task does when it leaves its address space, by exit or by execve. */
void exit_leave_space(void);

/* Frees a zombie. */
void exit_reap(struct process *process);

/*
 * RAM has run out: kills the process that holds the most. True if that freed some and the current
 * process lives on.
 */
bool exit_kill_for_memory(void);
/* The kernel itself has none left. */
_Noreturn void exit_run_out_of_memory(void);

/* Writes a struct rusage. */
int usage_write(user_address to, uint64_t cpu_time, size_t peak_resident);
