/* A live partition's changes of state. Each is a receipt, which is written before its effect. */
#pragma once

#include "partition/operator.h"
#include "support/clock.h"

/* From the request to end to the forced end, unless the operator gives another. */
#define LIFECYCLE_GRACE (10 * SECOND)

/* Starts as {0}. */
struct lifecycle {
    void (*suspended)(struct partition *partition);
    bool has_caller;
    int caller; /* waits for `suspend` to be answered */
};

/*
 * While running. Calls `then` from the loop once the partition is suspended, unless its run ends
 * first.
 */
void lifecycle_suspend(struct partition *partition, void (*then)(struct partition *partition));

/* While suspended. */
void lifecycle_resume(struct partition *partition);

/*
 * In any state. Sends the agent `signal_number`, and ends the partition `grace` later at most. One
 * that is suspended ends at once, so that it does nothing that its snapshot will do again.
 */
void lifecycle_stop(struct partition *partition, int signal_number, uint64_t grace);

/* Ends a partition that lifecycle_stop has been called for. `when` completes a sentence. */
void lifecycle_force(struct partition *partition, const char *when);

void lifecycle_release(struct lifecycle *lifecycle);

operator_service answer_suspend, answer_resume, answer_terminate;
