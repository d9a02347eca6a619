/* Approvals as a broker meets them: finding one, spending it, and asking the operator for one. */
#pragma once

#include "broker/hold.h"

/* A run has no more requests posted than this: a new one withdraws its oldest. */
#define APPROVALS_MAX_POSTED 64

struct broker;
struct decision;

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

/* Where `decision` lacks only an approval and the operator has given one, decides again with it. */
void approvals_offer(const struct broker *broker, const struct operation *operation,
                     struct decision *decision);

/* What approvals add to a decision. Starts as {0}. */
struct approval_step {
    struct approval_code code; /* empty unless it has or needs an approval */
    enum hold_step hold;
};

/* Spends the approval that allowed it, or asks for the one that it lacks. Either may change it. */
MUST_CHECK bool approvals_settle(struct broker *broker, const struct operation *operation,
                                 struct decision *decision, struct approval_step *step,
                                 struct error *error);

/* An approval has come; or a like request has spent one, and this must be posted anew. */
bool approvals_have_news(const struct approvals *approvals, const struct approval_code *code);
