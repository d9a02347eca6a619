/* Puts the gate and the broker in front of a plan's grants. */
#pragma once

#include "partition/partition.h"

/* Needs a whole plan, the witness and the loop. Writes no receipt. */
MUST_CHECK bool channel_open(struct partition *partition, const struct broker_events *events,
                             struct error *error);

/* The same, for questions about a run that never starts. It needs no entry, witness or loop. */
struct rehearsal;
MUST_CHECK bool channel_rehearse(struct partition *partition, struct rehearsal *rehearsal,
                                 struct error *error);

/* Opens a filesystem grant's folder, borrowing its scope. */
MUST_CHECK bool channel_open_folder(const struct grant *grant, struct granted_folder *folder,
                                    struct error *error);
