/* What rvm itself says about a run, on stderr. All of it is bounded, whatever the guest does. */
#pragma once

#include "attest/witness.h"
#include "partition/ending.h"
#include "partition/transcript.h"
#include "policy/grant.h"

#define NOTICES_MAX_CALLS 64
#define NOTICES_MAX_KILLS 16
#define NOTICES_NAME_SIZE 32

/* The caller sets `say` and `interactive`; the rest starts as {0}. */
struct notices {
    /* Prints one line, which may quote hostile text. */
    void (*say)(const char *line);
    struct transcript *transcript; /* if not NULL, the lines are stored there instead */
    bool interactive;              /* a person is reading: stderr is a terminal */

    uint64_t refusals;
    uint64_t refusals_said;
    uint64_t troubles_said;
    uint32_t missing_calls[NOTICES_MAX_CALLS];
    size_t missing_call_count;
    char killed[NOTICES_MAX_KILLS][NOTICES_NAME_SIZE]; /* the processes, for want of memory */
    size_t kill_count;
    struct buffer kernel_log;
    struct class_set ungranted; /* declared by an agent that failed */
};

void notices_release(struct notices *notices);

void notices_refusal(struct notices *notices, const struct decision_receipt *receipt);
void notices_trouble(struct notices *notices, const char *line);
void notices_missing_call(struct notices *notices, uint32_t number);
void notices_out_of_memory_kill(struct notices *notices, struct span name);
void notices_kernel_log(struct notices *notices, struct span more);
/* The agent has exited with a failure, perhaps for want of a grant. */
void notices_failure(struct notices *notices, const struct class_set *declared,
                     const struct grants *grants);

/* Adds what the exit receipt keeps of these. */
void notices_record(const struct notices *notices, cJSON *details);

/* Says what was held back for the end, and why the run ended. `evidence` may be NULL. */
void notices_close(struct notices *notices, const struct ending *ending, const char *evidence);
