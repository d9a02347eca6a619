/*
 * The one way from a service to the gate and the witness log. Each call that returns a status
 * gives 0 once the receipt is written and the quota is consumed, so that the caller may act, or
 * else the errno for the guest.
 */
#pragma once

#include "broker/state.h"
#include "policy/gate.h"

/* One thing that a guest does, and all that it needs. */
struct operation {
    const char *name; /* such as "rename" */
    /* A refusal's receipt names the one that was refused; an allow's or a quota's, the last. */
    const struct request *requests;
    size_t count;
    /* Each is left out if it is empty, or is the receipt's resource. */
    struct span source;
    struct span target;
};

/* `seq` receives the receipt's number. */
MUST_CHECK int judge(struct broker *broker, const struct operation *operation, uint64_t *seq);

/* The two halves of it, for an operation that is decided in many parts. Asking changes nothing. */
struct decision judge_ask(const struct broker *broker, const struct operation *operation);
MUST_CHECK int judge_settle(struct broker *broker, const struct operation *operation,
                            const struct decision *decision, uint64_t *seq);

/* For a request that no gate allows, as one with no live capability: records which check it fails.
 */
int judge_refuse(struct broker *broker, const char *name, const struct request *request);

/* Records what came of the allowed operation `seq`. */
void judge_outcome(struct broker *broker, uint64_t seq, const cJSON *details);

/* The allowed operation `seq` failed with errno: records that, and returns it. */
int judge_failure(struct broker *broker, uint64_t seq);
