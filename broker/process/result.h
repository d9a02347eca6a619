/* What came of a request for a command: for the guest, and for the outcome receipt. */
#pragma once

#include "broker/process/permit.h"

/* One of the command's two output streams. */
struct capture {
    struct buffer kept; /* the first max_output_bytes */
    uint64_t total;
};

/* Starts as {0}. */
struct result {
    enum process_status status;
    int exit_code;      /* as in struct process_end */
    const char *reason; /* a stable code, or NULL; of a refusal, the gate has it */
    struct buffer message;
    uint64_t duration;
    struct capture output;
    struct capture errors;
};

void result_release(struct result *result);

/* Appends PROCESS_RESULT and PROCESS_END. `refusal` has the gate's members, or is NULL. */
void result_put(struct buffer *out, const struct result *result, struct exec_request *exec,
                const struct permit *permit, const cJSON *refusal);

const char *result_status_name(enum process_status status);

/* Adds the duration, and the size and a salted digest of each stream. */
void result_describe_streams(const struct result *result, cJSON *details);
