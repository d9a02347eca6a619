/* Interval timers that send signals: setitimer's three, and those of timer_create. */
#pragma once

#include "guest/micro/process/task.h"

/* execve keeps setitimer's; the end of a process keeps none. */
void alarms_delete(struct process *process, bool keep_itimers);
/* The process is about to run, so its alarms on CPU time must be watched again. */
void alarms_resume(struct process *process);
