/* One of the checks of `rvm test`, and what it found. */
#pragma once

#include "support/json.h"

/* In the order of the report. */
enum probe_id {
    PROBE_STRUCTURE,
    PROBE_SIGNATURES,
    PROBE_CAPABILITIES,
    PROBE_ENTRY,
    PROBE_SECRETS,
    PROBE_START, /* this and the rest need a partition */
    PROBE_REPEAT,
    PROBE_REACH,
    PROBE_STARVATION,
    PROBE_RECEIPTS,
    PROBE_COUNT
};

enum probe_status {
    PROBE_SKIPPED,
    PROBE_PASSED,
    PROBE_FAILED,
};

/* Starts as {0}: not run. Its text may quote the agent, and so is hostile. */
struct probe {
    enum probe_status status;
    struct buffer detail;
    size_t faults;
    cJSON *seen; /* an array of lines, or NULL */
};

void probe_release(struct probe *check);

/* Neither of these undoes a failure. */
void probe_pass(struct probe *check, const char *format, ...) PRINTF_LIKE(2, 3);
void probe_skip(struct probe *check, const char *format, ...) PRINTF_LIKE(2, 3);

/* Each call adds a fault. Only the first few are spelled out. */
void probe_fail(struct probe *check, const char *format, ...) PRINTF_LIKE(2, 3);

/* Adds a line to `seen`. False if it is there already. Past some hundreds, none is kept. */
bool probe_note(struct probe *check, const char *format, ...) PRINTF_LIKE(2, 3);

const char *probe_name(enum probe_id id);
const char *probe_status_name(enum probe_status status);

/* {id, title, status, detail}, as rvforge has it, and perhaps `seen`. */
cJSON *probe_describe(const struct probe *check, enum probe_id id);
