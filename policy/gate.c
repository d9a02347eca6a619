#include "policy/gate.h"

#include <stdlib.h>

void gate_open(struct gate *gate)
{
    gate->capability_count = gate->grants->count;
    gate->capabilities = memory_new(gate->capability_count, sizeof *gate->capabilities);
    for (size_t i = 0; i < gate->capability_count; i++)
        gate->capabilities[i] = capability_from_grant(&gate->grants->items[i], &gate->launch);
}

void gate_release(struct gate *gate)
{
    free(gate->capabilities);
    *gate = (struct gate){0};
}

const struct capability *gate_find(const struct gate *gate, enum capability_class class,
                                   struct span scope)
{
    for (size_t i = 0; i < gate->capability_count; i++) {
        const struct capability *capability = &gate->capabilities[i];
        if (capability->class == class && span_is(scope, capability->scope))
            return capability;
    }
    return NULL;
}

static struct decision refusal(enum reason reason, const char *rule, size_t request)
{
    return (struct decision){
        .verdict = reason_verdict(reason),
        .check = reason_check(reason),
        .reason = reason,
        .rule = rule,
        .request = request,
        .quota = QUOTA_REFUSALS,
        .amount = 1,
    };
}

static enum reason check_capability(const struct request *request, uint64_t now)
{
    bool changes = request->action != ACTION_FS_READ && request->action != ACTION_FS_LIST;
    enum reason reason = capability_check(request->capability, CLASS_FILESYSTEM, request->file.path,
                                          changes ? RIGHT_WRITE : RIGHT_READ, now);
    return reason == REASON_ALLOWED && request->file.reserved ? REASON_RESERVED : reason;
}

/* The last check, so whatever passes it is allowed. */
static struct decision check_quota(const struct gate *gate, enum quota quota, uint64_t wanted,
                                   const char *rule, uint64_t now)
{
    static const enum reason used_up[QUOTA_COUNT] = {
        [QUOTA_ACTIONS] = REASON_ACTIONS_QUOTA,
        [QUOTA_READ_BYTES] = REASON_READ_QUOTA,
        [QUOTA_WRITE_BYTES] = REASON_WRITE_QUOTA,
        [QUOTA_REFUSALS] = REASON_REFUSALS_QUOTA,
    };
    if (gate->exhausted)
        return refusal(used_up[QUOTA_REFUSALS], NULL, 0);
    uint64_t room = quotas_room(&gate->quotas, quota, now);
    if (room == 0 && wanted > 0)
        return refusal(used_up[quota], NULL, 0);
    return (struct decision){
        .verdict = VERDICT_ALLOW,
        .check = CHECK_NONE,
        .reason = REASON_ALLOWED,
        .rule = rule,
        .quota = quota,
        .amount = wanted < room ? wanted : room,
    };
}

struct decision gate_decide(const struct gate *gate, const struct request *requests, size_t count,
                            uint64_t now)
{
    INVARIANT(count > 0);
    for (size_t i = 0; i < count; i++) {
        enum reason reason = check_capability(&requests[i], now);
        if (reason != REASON_ALLOWED)
            return refusal(reason, NULL, i);
    }

    /* The first request's permit, unless a later one asks for approval. */
    struct policy_answer permit = {REASON_ALLOWED, NULL};
    size_t permitted = 0;
    for (size_t i = 0; i < count; i++) {
        struct policy_answer answer = policy_set_judge(gate->policies, &gate->agent, &requests[i]);
        if (reason_check(answer.reason) == CHECK_POLICY)
            return refusal(answer.reason, answer.rule, i);
        if (i == 0 || (permit.reason == REASON_ALLOWED && answer.reason != REASON_ALLOWED)) {
            permit = answer;
            permitted = i;
        }
    }

    for (size_t i = 0; i < count; i++) {
        enum reason reason =
            capability_prove(requests[i].capability, gate->grants, &gate->launch, now);
        if (reason != REASON_ALLOWED)
            return refusal(reason, NULL, i);
    }
    if (permit.reason != REASON_ALLOWED)
        return refusal(permit.reason, permit.rule, permitted);

    return check_quota(gate, QUOTA_ACTIONS, 1, permit.rule, now);
}

struct decision gate_decide_bytes(const struct gate *gate, const struct capability *capability,
                                  enum quota quota, uint64_t wanted, uint64_t now)
{
    enum reason reason = capability_check_live(capability, now);
    if (reason != REASON_ALLOWED)
        return refusal(reason, NULL, 0);
    return check_quota(gate, quota, wanted, NULL, now);
}

void gate_commit(struct gate *gate, const struct decision *decision, uint64_t now)
{
    if (decision->quota == QUOTA_REFUSALS && quotas_room(&gate->quotas, QUOTA_REFUSALS, now) == 0)
        gate->exhausted = true;
    quotas_consume(&gate->quotas, decision->quota, decision->amount, now);
}
