/* A partition's life between its launch and its end: the loop, and what ends it. */
#pragma once

#include "partition/partition.h"

/* Readies the loop and the channel, for a whole plan and an open witness. */
MUST_CHECK bool supervise_prepare(struct partition *partition, struct error *error);

/* Starts the guest, and serves it until `ending` is set. */
void supervise_run(struct partition *partition);

/* Ends the run once this turn of the loop is over. The first ending stands. */
void supervise_end(struct partition *partition, struct ending ending);
