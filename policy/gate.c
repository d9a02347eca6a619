#include "policy/gate.h"

#include <stdlib.h>

#include "policy/arguments.h"
#include "policy/holder.h"
#include "policy/scope.h"

void gate_open(struct gate *gate)
{
    gate->capability_count = 0;
    gate->capabilities = memory_resize(NULL, GRANT_MAX_TOTAL, sizeof *gate->capabilities);
    while (gate->capability_count < gate->grants->count)
        gate_extend(gate, CAPABILITY_NEVER_EXPIRES);
}

const struct capability *gate_extend(struct gate *gate, uint64_t expires)
{
    size_t index = gate->capability_count++;
    INVARIANT(index < gate->grants->count);
    gate->capabilities[index] = capability_from_grant(&gate->grants->items[index], &gate->launch);
    gate->capabilities[index].expires = expires;
    return &gate->capabilities[index];
}

void gate_release(struct gate *gate)
{
    free(gate->capabilities);
    *gate = (struct gate){0};
}

const struct capability *gate_find(const struct gate *gate, enum capability_class class,
                                   struct span scope)
{
    for (size_t i = gate->capability_count; i > 0; i--) {
        const struct capability *capability = &gate->capabilities[i - 1];
        if (capability->class == class && span_is(scope, capability->scope))
            return capability;
    }
    return NULL;
}

struct decision gate_refusal(enum reason reason)
{
    return (struct decision){
        .verdict = reason_verdict(reason),
        .check = reason_check(reason),
        .reason = reason,
        .quotas = QUOTA_BIT(QUOTA_REFUSALS),
        .amount = 1,
    };
}

static enum reason check_capability(const struct capability *capability,
                                    const struct request *request, uint64_t now)
{
    const struct action_traits *traits = action_traits(request->action);
    enum reason reason =
        capability_check(capability, traits->class, request_scope(request), traits->rights, now);
    if (reason != REASON_ALLOWED)
        return reason;
    if (traits->class == CLASS_FILESYSTEM && request->file.reserved)
        return REASON_RESERVED;
    const struct endpoint_resource *endpoint = &request->endpoint;
    if (traits->class == CLASS_NETWORK && endpoint->ip.family && !endpoint->ip_is_given &&
        !ip_is_public(&endpoint->ip))
        return REASON_PRIVATE_ADDRESS;
    if (traits->class == CLASS_MCP && !arguments_can_be_judged(request->tool.arguments))
        return REASON_TOOL_ARGUMENTS;
    INVARIANT(request->excluded == REASON_ALLOWED ||
              reason_check(request->excluded) == CHECK_CAPABILITY);
    return request->excluded;
}

const struct capability *gate_choose(const struct gate *gate, const struct request *request,
                                     uint64_t now)
{
    enum capability_class class = action_traits(request->action)->class;
    const struct capability *nearest = NULL;
    for (size_t i = 0; i < gate->capability_count; i++) {
        const struct capability *each = &gate->capabilities[i];
        if (each->class != class)
            continue;
        if (check_capability(each, request, now) == REASON_ALLOWED)
            return each;
        if (!nearest || scope_holds(class, each->scope, request_scope(request)))
            nearest = each;
    }
    return nearest;
}

/* What one check makes of an operation. */
struct finding {
    enum reason reason;
    const char *rule;
    size_t request;
};

static struct decision refusal(struct finding finding)
{
    struct decision decision = gate_refusal(finding.reason);
    decision.rule = finding.rule;
    decision.request = finding.request;
    return decision;
}

static struct finding check_capabilities(const struct request *requests, size_t count, uint64_t now)
{
    for (size_t i = 0; i < count; i++) {
        enum reason reason = check_capability(requests[i].capability, &requests[i], now);
        if (reason != REASON_ALLOWED)
            return (struct finding){reason, NULL, i};
    }
    return (struct finding){0};
}

/* Unless it refuses, it gives the first permit that asks for approval, or else the very first. */
static struct finding check_policies(const struct gate *gate, const struct request *requests,
                                     size_t count)
{
    struct finding permit = {0};
    for (size_t i = 0; i < count; i++) {
        struct policy_answer answer = policy_set_judge(gate->policies, &gate->agent, &requests[i]);
        answer = holders_judge(&requests[i], answer);
        struct finding finding = {answer.reason, answer.rule, i};
        if (reason_check(answer.reason) == CHECK_POLICY)
            return finding;
        if (i == 0 || (permit.reason == REASON_ALLOWED && answer.reason != REASON_ALLOWED))
            permit = finding;
    }
    return permit;
}

static struct finding check_chains(const struct gate *gate, const struct request *requests,
                                   size_t count, uint64_t now)
{
    for (size_t i = 0; i < count; i++) {
        const struct request *request = &requests[i];
        enum reason reason =
            capability_prove(request->capability, gate->grants, &gate->launch, now);
        if (reason == REASON_ALLOWED && request->action == ACTION_DELEGATE &&
            request->peer.depth > CAPABILITY_MAX_CHAIN)
            reason = REASON_CHAIN_TOO_DEEP;
        if (reason != REASON_ALLOWED)
            return (struct finding){reason, NULL, i};
    }
    return (struct finding){0};
}

static bool is_approved(const struct gate *gate, const struct offered_approval *offer)
{
    return offer && approval_holds(&offer->approval, &gate->approver, offer->request, offer->wall);
}

static const enum reason used_up[QUOTA_COUNT] = {
    [QUOTA_ACTIONS] = REASON_ACTIONS_QUOTA,         [QUOTA_READ_BYTES] = REASON_READ_QUOTA,
    [QUOTA_WRITE_BYTES] = REASON_WRITE_QUOTA,       [QUOTA_NET_BYTES] = REASON_NET_QUOTA,
    [QUOTA_CONNECTIONS] = REASON_CONNECTIONS_QUOTA, [QUOTA_TOKENS] = REASON_TOKENS_QUOTA,
    [QUOTA_REFUSALS] = REASON_REFUSALS_QUOTA,       [QUOTA_CPU_SECONDS] = REASON_CPU_QUOTA,
    [QUOTA_EVIDENCE_BYTES] = REASON_EVIDENCE_QUOTA,
};

/* The last check, so whatever passes it is allowed. Each of `needed` must have room. */
static struct decision check_quota(const struct gate *gate, unsigned needed, uint64_t wanted,
                                   uint64_t now)
{
    if (gate->exhausted)
        return gate_refusal(gate->exhausted);
    struct decision decision = {.verdict = VERDICT_ALLOW, .quotas = needed, .amount = wanted};
    for (enum quota quota = 0; quota < QUOTA_COUNT; quota++) {
        uint64_t room = needed & QUOTA_BIT(quota) ? quotas_room(&gate->quotas, quota, now) : wanted;
        if (room == 0 && wanted > 0)
            return gate_refusal(used_up[quota]);
        if (room < decision.amount)
            decision.amount = room;
    }
    return decision;
}

static struct decision check_action_quota(const struct gate *gate, enum action action,
                                          const char *rule, uint64_t now)
{
    const struct action_traits *traits = action_traits(action);
    unsigned counted = QUOTA_BIT(QUOTA_ACTIONS) | traits->counted;
    unsigned metered = traits->metered;
    /*
     * A tunnel waits for the next second's bytes, so a busy one must not keep others from opening.
     */
    if (action == ACTION_NET_CONNECT && quotas_refill_time(&gate->quotas, QUOTA_NET_BYTES, now))
        metered &= ~QUOTA_BIT(QUOTA_NET_BYTES);
    struct decision decision = check_quota(gate, counted | metered, 1, now);
    if (decision.verdict == VERDICT_ALLOW) {
        decision.quotas = counted;
        decision.rule = rule;
    }
    return decision;
}

struct decision gate_decide_with(const struct gate *gate, const struct request *requests,
                                 size_t count, const struct offered_approval *offer, uint64_t now)
{
    INVARIANT(count > 0);
    struct finding capability = check_capabilities(requests, count, now);
    if (capability.reason != REASON_ALLOWED)
        return refusal(capability);

    struct finding policy = check_policies(gate, requests, count);
    if (reason_check(policy.reason) == CHECK_POLICY)
        return refusal(policy);

    struct finding chain = check_chains(gate, requests, count, now);
    if (chain.reason != REASON_ALLOWED)
        return refusal(chain);
    bool needs_approval = policy.reason == REASON_APPROVAL_REQUIRED;
    if (needs_approval && !is_approved(gate, offer))
        return refusal(policy);

    struct decision decision =
        check_action_quota(gate, requests[count - 1].action, policy.rule, now);
    decision.approved = needs_approval && decision.verdict == VERDICT_ALLOW;
    if (decision.approved)
        decision.approval = offer->approval;
    return decision;
}

struct decision gate_decide(const struct gate *gate, const struct request *requests, size_t count,
                            uint64_t now)
{
    return gate_decide_with(gate, requests, count, NULL, now);
}

struct decision gate_decide_bytes(const struct gate *gate, const struct capability *capability,
                                  enum quota quota, uint64_t wanted, uint64_t now)
{
    enum reason reason = capability_check_live(capability, now);
    if (reason != REASON_ALLOWED)
        return gate_refusal(reason);
    return check_quota(gate, QUOTA_BIT(quota), wanted, now);
}

void gate_charge(struct gate *gate, enum quota quota, uint64_t amount, uint64_t now)
{
    bool ends_the_run = quota >= QUOTA_REFUSALS;
    if (ends_the_run && !gate->exhausted && quotas_room(&gate->quotas, quota, now) < amount)
        gate->exhausted = used_up[quota];
    quotas_consume(&gate->quotas, quota, amount, now);
}

void gate_commit(struct gate *gate, const struct decision *decision, uint64_t now)
{
    for (enum quota quota = 0; quota < QUOTA_COUNT; quota++) {
        if (decision->quotas & QUOTA_BIT(quota))
            gate_charge(gate, quota, decision->amount, now);
    }
}
