/* A host's call of one tool, as the calls that the guard judges. */
#pragma once

#include "guard/guard.h"
#include "guard/host.h"

/* A patch may name no more files. */
#define TOOL_CALL_MAX_PARTS 2000

/* Starts as {0}. Borrows the input that it was read from. */
struct tool_call {
    const struct host *host;
    const struct host_tool *tool; /* NULL for one that hooks do not cover */
    const cJSON *input;
    const char *folder;
    struct guard_call *parts; /* it needs them all */
    size_t count;
    struct arena arena;
};

#define AUTO_TOOL_CALL AUTO(tool_call_release)
void tool_call_release(struct tool_call *call);

/* `input` is the tool's arguments, and `folder`, where the agent works, may be NULL for here. */
MUST_CHECK bool tool_call_read(struct tool_call *call, const struct host *host, const char *tool,
                               const cJSON *input, const char *folder, struct error *error);

/* The same from all that the host gives a hook. */
MUST_CHECK bool tool_call_read_event(struct tool_call *call, const struct host *host,
                                     const cJSON *event, struct error *error);
