/*
 * The order of a process's two output pipes. Init does not preempt the agent, so that small writes
 * gather into large packets. But a write to stderr makes init run before the writer goes on. So
 * whatever is in stdout then was written earlier. On several processors the writer may run on.
 */
#pragma once

void precedence_open(void);

/* For the reading end of a stderr pipe, until it is closed. */
void precedence_watch(int pipe);

/* For a new process, which would inherit init's policy. */
int precedence_drop(void);

/* After each turn of the loop. */
void precedence_yield(void);
