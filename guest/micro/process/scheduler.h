/* Who runs next: round robin, with a time slice only while someone else is waiting. */
#pragma once

#include "guest/micro/process/task.h"

/* Leaves the boot stack for the first runnable task. */
_Noreturn void scheduler_start(void);

/* Sleeps until woken, whatever signals wait. Check again, in a loop. */
void task_block(void);

/* Switches away for good, and has the task freed. */
_Noreturn void scheduler_retire(void);

/* Brings the running task's and process's CPU time up to date. */
void scheduler_account(void);
/* Charges the time since then to nobody. */
void scheduler_excuse(void);

/* The last thing before the agent runs: timers, the host, other tasks, signals, page tables. */
void scheduler_before_agent(void);
