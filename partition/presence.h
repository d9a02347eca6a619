/*
 * How rvm's other verbs find and know a partition: its record, its stored output, and what it says
 * of itself when asked.
 */
#pragma once

#include "partition/operator.h"
#include "partition/record.h"
#include "partition/transcript.h"

/* The values of a receipt's `decision`. */
#define PRESENCE_DECISIONS                                \
    {                                                     \
        "allow", "deny", "rate_limit", "require_approval" \
    }

struct presence {
    struct record record;
    struct transcript transcript; /* open only for a detached partition */
    bool begun;
    uint64_t decisions[COUNT_OF(((const char *[])PRESENCE_DECISIONS))];
};

#define PRESENCE_EMPTY ((struct presence){RECORD_EMPTY, TRANSCRIPT_EMPTY, false, {0}})

/* Makes the record, takes the name, and listens. It comes before the launch receipt. */
MUST_CHECK bool presence_open(struct partition *partition, struct error *error);

/* The guest has started. A detached partition lets its command go. */
void presence_begin(struct partition *partition);

void presence_count(struct presence *presence, const char *decision);

/*
 * Once the log is closed: stops listening, and records the ending. Only a detached partition that
 * has begun leaves its record, name and output behind.
 */
void presence_close(struct partition *partition);

/* Tells those who wait that the partition is gone. */
void presence_release(struct presence *presence);

/* {state, memory_bytes, cpu_ms, evidence_bytes, decisions} */
operator_service answer_status;
