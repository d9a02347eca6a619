/* An entry of the host's log: canonical JSON that stands for a launch, or for a closed log. */
#pragma once

#include "attest/checkpoint.h"

#define HOST_ENTRY_LAUNCH "launch"
#define HOST_ENTRY_CLOSE "close"

/* Both leave out the entry's time, so the evidence gives them again. The caller releases them. */
cJSON *host_entry_of_launch(const cJSON *launch_payload);
cJSON *host_entry_of_close(const char *partition, const struct checkpoint *checkpoint);

/* Appends one of those, dated now. */
void host_entry_put(struct buffer *out, const cJSON *entry);

/* It has the strings `type`, `partition` and `time`. Errors are as in finding.h. */
cJSON *host_entry_parse(struct span bytes, struct error *error);

/* True if `logged` has every member of `expected`, which is from one of the first two. */
bool host_entry_matches(const cJSON *logged, const cJSON *expected);
