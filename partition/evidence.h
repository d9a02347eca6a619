/* What a supervisor puts in the evidence folder at the start of a run and at its end. */
#pragma once

#include "partition/partition.h"

/* Loads the host's key and opens the log. From here on, signals wait for the supervisor. */
MUST_CHECK bool partition_open_evidence(struct partition *partition, struct error *error);

/* Measures each part, signs the report and writes the launch receipt. */
MUST_CHECK bool partition_witness_launch(struct partition *partition, struct error *error);

/* Opens the log if need be, and closes it. If that fails, `evidence` is NULL afterwards. */
void partition_witness_refusal(struct partition *partition, const char *reason,
                               const struct error *cause);

/* Writes the exit receipt and the checkpoint. */
MUST_CHECK bool partition_witness_exit(struct partition *partition, struct error *error);
