/* One hook's work: from the host's input, by way of the judge and the log, to the answer. */
#pragma once

#include "guard/host.h"
#include "support/buffer.h"

#define HOOK_MAX_INPUT (64 * MIB)

/*
 * Reads the call from `input`. True allows it; otherwise `reason` has one line for the agent.
 * `host` is changed if another host made the call, so that it is answered in its own way.
 */
MUST_CHECK bool hook_decide(const struct host **host, int input, struct buffer *reason);

/* Appends what `host` takes as a refusal on standard output. */
void hook_put_refusal(struct buffer *out, const struct host *host, const char *reason);
