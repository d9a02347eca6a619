/* The signals of a process that stands between the operator and an agent. */
#pragma once

#include "support/clock.h"
#include "support/error.h"

/* timeout(1) and shells signal a process and then its group: that is one request, not two. */
#define SIGNALS_ECHO (200 * MILLISECOND)

/* Makes a failed write an error, where it would be a signal. */
void signals_ignore_failed_writes(void);

/*
 * From here on the agent's signals wait for the loop, so that they cannot leave a log open.
 * Call it before any thread starts.
 */
void signals_hold(void);

/* A signalfd for the signals that are held, or -1. */
MUST_CHECK int signals_open(struct error *error);

/* Once the log is closed they end the process again, should its last words find no reader. */
void signals_release(void);
