/* Puts the gate and the broker in front of a plan's grants. */
#pragma once

#include "partition/partition.h"

/* Needs a whole plan, the witness and the loop. Writes no receipt. */
MUST_CHECK bool channel_open(struct partition *partition, const struct broker_events *events,
                             struct error *error);

/* Opens only the gate and the granted folders, for questions about a run that never starts. */
MUST_CHECK bool channel_rehearse(struct partition *partition, struct error *error);

/* After channel_rehearse: files_foresee, for this partition's folders and roots of trust. */
MUST_CHECK bool channel_foresee_file(struct partition *partition, const char *typed,
                                     struct request *request, struct buffer *resolved,
                                     struct error *error);
