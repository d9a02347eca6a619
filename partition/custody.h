/* A launch keeps its container's chain of custody with its evidence, and names the head. */
#pragma once

#include "partition/partition.h"

/*
 * Adds `custody` to the launch receipt's `details`, if there is a chain. A chain grants nothing, so
 * a broken one stops nothing: the operator and the receipt are told of it.
 */
MUST_CHECK bool partition_keep_custody(struct partition *partition, cJSON *details,
                                       struct error *error);
