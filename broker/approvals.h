/* Approvals as a broker meets them: naming the exact request, posting it, and holding its asker. */
#pragma once

#include "policy/approval.h"
#include "support/loop.h"

/* A run has no more requests posted than this: a new one withdraws its oldest. */
#define APPROVALS_MAX_POSTED 64

struct broker;
struct connection;
struct operation;

struct approval_options {
    const struct signing_key *key; /* the host's; without it nothing can be approved */
    uint64_t wait; /* how long a request is held, in nanoseconds; 0 for not at all */
    const char *partition;
    const char *name; /* or NULL */
};

struct approvals {
    struct approval_options options;
    struct approval_code posted[APPROVALS_MAX_POSTED];
    size_t posted_count;
};

/* A connection's wait for an approval. Starts as {0}. */
struct hold {
    struct timer timer;
    struct approval_code code;
    uint64_t deadline; /* 0 if it waits for nothing */
    bool asleep;       /* the connection is paused, until the timer wakes it */
};

/* Appends all that an approval of `operation` is bound to, as canonical JSON. Returns its code. */
struct approval_code approvals_put_request(const struct broker *broker,
                                           const struct operation *operation, struct buffer *out);

/* Lets the operator read the request. `rule` is the one that asks for approval. */
MUST_CHECK bool approvals_post(struct broker *broker, const struct operation *operation,
                               const struct approval_code *code, const char *rule,
                               struct error *error);

enum hold_step {
    HOLD_NOT_WANTED,
    HOLD_BEGINS,
    HOLD_GOES_ON,
    HOLD_RAN_OUT,
};

/* For an operation that lacks the approval `code`: pauses its asker, if it is to wait (on). */
enum hold_step approvals_hold(const struct operation *operation, const struct approval_code *code);

void approvals_end_hold(struct connection *connection);
