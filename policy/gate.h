/*
 * The gate: capability, policy, proof and quota, in that order, for every privileged action.
 *
 * Deciding does no I/O and changes nothing, so a caller may ask as often as it likes. It then
 * commits the one decision that it acts on, together with that decision's receipt.
 * `now` is always by clock_monotonic.
 */
#pragma once

#include "policy/approval.h"
#include "policy/policy_set.h"
#include "policy/quota.h"

/* The caller fills in the first six members, whose pointers are borrowed, then calls gate_open. */
struct gate {
    struct agent agent;
    struct digest launch; /* unique to this launch, such as the digest of the partition's id */
    const struct grants *grants;
    const struct policy_set *policies;
    struct quotas quotas;
    struct public_key approver; /* whose approvals count */

    struct capability *capabilities; /* one for each grant, in the same order */
    size_t capability_count;
    /* Once a quota that ends the run is overdrawn, its reason: nothing more is allowed. */
    enum reason exhausted;
};

void gate_open(struct gate *gate);

/* Makes the capability for a grant that has just been added to `grants`. None ever moves. */
const struct capability *gate_extend(struct gate *gate, uint64_t expires);

#define AUTO_GATE AUTO(gate_release)
void gate_release(struct gate *gate);

/* The newest capability with exactly this scope, such as a granted folder's guest path, or NULL. */
const struct capability *gate_find(const struct gate *gate, enum capability_class class,
                                   struct span scope);

/* The capability to present for `request`: one that covers it, else the nearest miss, else NULL. */
const struct capability *gate_choose(const struct gate *gate, const struct request *request,
                                     uint64_t now);

struct decision {
    enum verdict verdict;
    enum check check;
    enum reason reason;
    const char *rule; /* the rule that decided, or NULL; UTF-8 that lasts as long as the policies */
    size_t request;   /* the index of the request that was refused; 0 for an allow */

    /* What gate_commit consumes of each of `quotas`: one action, some bytes, or one refusal. */
    unsigned quotas; /* a QUOTA_BIT for each */
    uint64_t amount;

    bool approved; /* it is allowed by `approval`, which the caller must spend */
    struct approval approval;
};

/* The decision that refuses for `reason`, which is not REASON_ALLOWED. */
struct decision gate_refusal(enum reason reason);

/*
 * Decides one operation, which needs all `count` (at least one) of `requests` and counts as one
 * action. Each check sees every request before the next check begins.
 */
struct decision gate_decide(const struct gate *gate, const struct request *requests, size_t count,
                            uint64_t now);

/* An unspent approval, with the exact request that it is offered for. */
struct offered_approval {
    struct approval approval;
    struct span request;
    uint64_t wall; /* the time, by clock_wall */
};

/* The same, where the proof check may be satisfied by `offer`, which may be NULL. */
struct decision gate_decide_with(const struct gate *gate, const struct request *requests,
                                 size_t count, const struct offered_approval *offer, uint64_t now);

/*
 * Decides moving bytes (QUOTA_READ_BYTES, QUOTA_WRITE_BYTES or QUOTA_NET_BYTES) through what an
 * earlier decision opened, by revocation and quota alone. An allow's `amount` is how many of the
 * `wanted` bytes may move: fewer where the quota is nearly used. Lower it to the number that did,
 * then commit.
 */
struct decision gate_decide_bytes(const struct gate *gate, const struct capability *capability,
                                  enum quota quota, uint64_t wanted, uint64_t now);

/* Consumes what `decision` names. After a refusal, look at `exhausted`. */
void gate_commit(struct gate *gate, const struct decision *decision, uint64_t now);

/* Counts what is known only after it was used, such as tokens. Then look at `exhausted`. */
void gate_charge(struct gate *gate, enum quota quota, uint64_t amount, uint64_t now);
