/* Putting a request for a command to the gate, as `process.exec`. */
#pragma once

#include "broker/judge.h"
#include "broker/process/exec_request.h"

/* What was judged, and so what the command must be started with. Starts as {.folder = -1}. */
struct permit {
    const struct capability *capability;
    uint64_t seq;
    cJSON *variables;        /* the program's and the guest's; NULL if it is not granted */
    const char *folder_path; /* in the guest, or NULL for the scratch home */
    int folder;
};

void permit_release(struct permit *permit);

/* Adds to a request for the command its digest, its capability, and what the settings exclude. */
void permit_complete(struct permit *permit, const struct connection *asker,
                     const struct exec_request *exec, bool is_intact, struct request *request);

/*
 * Returns as `judge` does, and may be called again. `is_intact`: the program is as it was hashed.
 */
MUST_CHECK int permit_ask(struct permit *permit, struct connection *asker,
                          const struct exec_request *exec, bool is_intact);
