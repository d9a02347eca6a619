/* What a service puts to the gate: see judge.h. */
#pragma once

#include "policy/request.h"

struct connection;

/* One thing that a guest does, and all that it needs. */
struct operation {
    const char *name; /* such as "rename" */
    /* A refusal's receipt names the one that was refused; an allow's or a quota's, the last. */
    const struct request *requests;
    size_t count;
    /* Each is left out if it is empty, or is the receipt's resource. */
    struct span source;
    struct span target;

    /* Each may be NULL. */
    const cJSON *details; /* further members for the receipt: no secret, body or argument */
    /*
     * What else makes this request exactly this one, such as a command's arguments or a body's
     * digest. An approver sees it, and an approval is bound to it. It enters no receipt.
     */
    const cJSON *particulars;
    struct connection *asker; /* without one, the operation is never held */
};

/* All that an approval of it is bound to, for the caller to release. It has a canonical form. */
cJSON *operation_describe(const struct operation *operation, const struct agent *agent);
