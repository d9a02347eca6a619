/* A partition's life between its launch and its end: the loop, the signals and the timeout. */
#pragma once

#include "partition/partition.h"

/* timeout(1) and shells signal a process and then its group: that is one request, not two. */
#define SUPERVISE_SIGNAL_ECHO (200 * MILLISECOND)

/* Makes a failed write an error, where it would be a signal. */
void supervise_prepare_process(void);

/*
 * From here on the agent's signals wait for the loop, so that they cannot leave a log open.
 * Call it before any thread starts.
 */
void supervise_hold_signals(void);

/* A signalfd for the signals that are held, or -1. */
MUST_CHECK int supervise_open_signals(struct error *error);

/* Once the log is closed they end the process again, should its last words find no reader. */
void supervise_release_signals(void);

/* Readies the loop and the channel, for a whole plan and an open witness. */
MUST_CHECK bool supervise_prepare(struct partition *partition, struct error *error);

/* Starts the guest, and serves it until `ending` is set. */
void supervise_run(struct partition *partition);

/* Ends the run once this turn of the loop is over. The first ending stands. */
void supervise_end(struct partition *partition, struct ending ending);
