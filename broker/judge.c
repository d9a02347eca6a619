#include "broker/judge.h"

#include <errno.h>
#include <string.h>

#include "broker/peers/peers.h"
#include "policy/approval_store.h"
#include "support/clock.h"
#include "support/json.h"

static void add_other_name(cJSON *details, const char *member, struct span name,
                           struct span resource)
{
    if (name.length > 0 && !span_equal(name, resource))
        witness_add_name(details, member, name);
}

static cJSON *describe(const struct operation *operation, const struct decision *decision,
                       struct span resource)
{
    cJSON *details = json_copy_object(operation->details);
    json_add_string(details, "operation", operation->name);
    if (decision->rule)
        json_add_string(details, "rule", decision->rule);
    add_other_name(details, "source", operation->source, resource);
    add_other_name(details, "target", operation->target, resource);
    if (decision->verdict == VERDICT_ALLOW && operation->count > 1) {
        cJSON *actions = json_add_array(details, "actions");
        for (size_t i = 0; i < operation->count; i++)
            json_add_string(actions, NULL, action_name(operation->requests[i].action));
    }
    return details;
}

static void stop_if_exhausted(struct broker *broker)
{
    if (!broker->gate->exhausted)
        return;
    struct broker_end end = {.cause = BROKER_END_QUOTA};
    error_set(&end.error, ERROR_POLICY, "the partition was ended: %s",
              reason_meaning(broker->gate->exhausted));
    broker_stop(broker, &end);
}

void judge_charge(struct broker *broker, enum quota quota, uint64_t amount)
{
    gate_charge(broker->gate, quota, amount, clock_monotonic());
    stop_if_exhausted(broker);
}

void judge_put_refusal(const struct broker *broker, struct buffer *out)
{
    enum reason reason = broker->last_refusal;
    if (reason != REASON_ALLOWED)
        buffer_put_format(out, "refused by the %s check (%s): %s", check_name(reason_check(reason)),
                          reason_name(reason), reason_meaning(reason));
    if (broker->last_code.text[0])
        buffer_put_format(out, "; the operator can run 'rvm allow-once %s'",
                          broker->last_code.text);
}

void judge_add_refusal(const struct broker *broker, cJSON *object)
{
    enum reason reason = broker->last_refusal;
    json_add_string(object, "decision", verdict_name(reason_verdict(reason)));
    json_add_string(object, "check", check_name(reason_check(reason)));
    json_add_string(object, "reason", reason_name(reason));
    if (broker->last_code.text[0])
        json_add_string(object, "approval_code", broker->last_code.text);
}

const struct capability *judge_choose(const struct connection *asker, const struct request *request)
{
    if (asker->delegated)
        return asker->delegated;
    return gate_choose(asker->broker->gate, request, clock_monotonic());
}

static bool can_be_approved(const struct broker *broker, const struct decision *decision)
{
    return decision->verdict == VERDICT_REQUIRE_APPROVAL && broker->approvals.options.key;
}

struct decision judge_ask(const struct broker *broker, const struct operation *operation)
{
    uint64_t now = clock_monotonic();
    struct decision decision =
        gate_decide(broker->gate, operation->requests, operation->count, now);
    if (!can_be_approved(broker, &decision))
        return decision;
    AUTO_BUFFER struct buffer request = {0};
    struct approval_code code = approvals_put_request(broker, operation, &request);
    struct offered_approval offer = {.request = buffer_span(&request), .wall = clock_wall()};
    if (!approval_store_find(&code, &offer.approval))
        return decision;
    return gate_decide_with(broker->gate, operation->requests, operation->count, &offer, now);
}

/* The other partition for whose guest this is decided, or NULL. */
static const struct holder *holder_of(const struct broker *broker,
                                      const struct operation *operation)
{
    const struct connection *asker = operation->asker ? operation->asker : broker->serving;
    const struct capability *capability =
        asker && asker->delegated ? asker->delegated : operation->requests[0].capability;
    return capability ? capability->holder : NULL;
}

/* What another partition asks for must not use up the `refusals` that end this one. */
static void commit(struct broker *broker, const struct operation *operation,
                   struct decision decision)
{
    const struct holder *holder = holder_of(broker, operation);
    if (holder || operation->requests[0].action == ACTION_MESSAGE_RECEIVE)
        decision.quotas &= ~QUOTA_BIT(QUOTA_REFUSALS);
    if (holder)
        peers_count_receipt(holder, decision.verdict != VERDICT_ALLOW);
    gate_commit(broker->gate, &decision, clock_monotonic());
}

/* A decision, with what approvals add to it. */
struct settlement {
    struct decision decision;
    struct approval_code code; /* empty unless it has or needs an approval */
    enum hold_step hold;
};

/* Spends the approval that allowed it, or asks for the one that it lacks. */
static bool settle_approval(struct broker *broker, const struct operation *operation,
                            struct settlement *settlement, struct error *error)
{
    struct decision *decision = &settlement->decision;
    if (!decision->approved && !can_be_approved(broker, decision))
        return true;
    AUTO_BUFFER struct buffer request = {0};
    settlement->code = approvals_put_request(broker, operation, &request);
    if (decision->approved) {
        if (approval_store_spend(&settlement->code, &decision->approval, error))
            return true;
        if (error->system_code != EEXIST)
            return false;
        /* Another partition of the same container was quicker. */
        *decision =
            gate_decide(broker->gate, operation->requests, operation->count, clock_monotonic());
        if (!can_be_approved(broker, decision))
            return true;
    }
    settlement->hold = approvals_hold(operation, &settlement->code);
    if (settlement->hold == HOLD_RAN_OUT)
        decision->reason = REASON_APPROVAL_TIMEOUT;
    return approvals_post(broker, operation, &settlement->code, decision->rule, error);
}

static void add_approval(cJSON *details, const struct settlement *settlement)
{
    if (settlement->code.text[0])
        json_add_string(details, "approval_code", settlement->code.text);
    if (settlement->decision.approved)
        json_add(details, "approval", approval_to_json(&settlement->decision.approval));
    if (settlement->hold == HOLD_BEGINS)
        json_add_bool(details, "held", true);
}

static bool record(struct broker *broker, const struct operation *operation,
                   const struct settlement *settlement, uint64_t *seq, struct error *error)
{
    const struct decision *decision = &settlement->decision;
    bool allowed = decision->verdict == VERDICT_ALLOW;
    bool is_about_all = allowed || decision->check == CHECK_QUOTA;
    const struct request *request =
        &operation->requests[is_about_all ? operation->count - 1 : decision->request];
    AUTO_JSON cJSON *details = describe(operation, decision, request_name(request));
    add_approval(details, settlement);
    const struct holder *holder = holder_of(broker, operation);
    if (holder)
        peers_name_holder(details, holder);
    struct decision_receipt receipt = {
        .tool_name = action_name(request->action),
        .resource = request_name(request),
        .decision = verdict_name(decision->verdict),
        .check = check_name(decision->check),
        .reason = reason_name(decision->reason),
        .details = details,
    };
    if (!witness_decision(broker->witness, &receipt, seq, error))
        return false;
    if (broker->events.decided)
        broker->events.decided(broker->owner, &receipt, *seq);
    return !allowed || !action_traits(request->action)->irrevocable ||
           witness_sync(broker->witness, error);
}

static void charge_evidence(struct broker *broker)
{
    uint64_t size = witness_size(broker->witness);
    judge_charge(broker, QUOTA_EVIDENCE_BYTES, size - broker->evidence_charged);
    broker->evidence_charged = size;
}

static int fail_closed(struct broker *broker, const struct error *error)
{
    broker_fail(broker, error);
    return EIO;
}

int judge_settle(struct broker *broker, const struct operation *operation,
                 const struct decision *decision, uint64_t *seq)
{
    struct settlement settlement = {.decision = *decision};
    struct error error;
    uint64_t number;
    if (!settle_approval(broker, operation, &settlement, &error))
        return fail_closed(broker, &error);
    if (settlement.hold == HOLD_GOES_ON)
        return JUDGE_HELD;
    if (operation->asker && !operation->asker->hold.asleep)
        approvals_end_hold(operation->asker);
    if (!record(broker, operation, &settlement, seq ?: &number, &error))
        return fail_closed(broker, &error);

    commit(broker, operation, settlement.decision);
    charge_evidence(broker);
    if (settlement.decision.verdict == VERDICT_ALLOW)
        return 0;
    broker->refusals++;
    broker->last_refusal = settlement.decision.reason;
    broker->last_code = settlement.code;
    if (settlement.hold == HOLD_BEGINS)
        return JUDGE_HELD;
    return settlement.decision.check == CHECK_QUOTA ? EDQUOT : EACCES;
}

int judge(struct broker *broker, const struct operation *operation, uint64_t *seq)
{
    struct decision decision = judge_ask(broker, operation);
    return judge_settle(broker, operation, &decision, seq);
}

int judge_refuse(struct broker *broker, const char *name, const struct request *request)
{
    struct operation operation = {.name = name, .requests = request, .count = 1};
    int status = judge(broker, &operation, NULL);
    INVARIANT(status != 0);
    return status;
}

int judge_transfer(struct broker *broker, const struct operation *operation,
                   struct decision decision, size_t size)
{
    if (decision.verdict == VERDICT_ALLOW && decision.amount == size) {
        gate_commit(broker->gate, &decision, clock_monotonic());
        return 0;
    }
    /* Half of a request, or of an event, is of no use. */
    if (decision.verdict == VERDICT_ALLOW)
        decision = (struct decision){
            .verdict = VERDICT_RATE_LIMIT,
            .check = CHECK_QUOTA,
            .reason = REASON_NET_QUOTA,
            .quotas = QUOTA_BIT(QUOTA_REFUSALS),
            .amount = 1,
        };
    return judge_settle(broker, operation, &decision, NULL);
}

void judge_outcome(struct broker *broker, uint64_t seq, const cJSON *details)
{
    struct error error;
    if (witness_outcome(broker->witness, seq, details, &error))
        charge_evidence(broker);
    else
        broker_fail(broker, &error);
}

bool judge_lifecycle(struct broker *broker, const char *event, const cJSON *details)
{
    struct error error;
    if (!witness_lifecycle(broker->witness, event, details, &error)) {
        broker_fail(broker, &error);
        return false;
    }
    charge_evidence(broker);
    return true;
}

int judge_failure(struct broker *broker, uint64_t seq)
{
    int code = errno;
    INVARIANT(code != 0);
    AUTO_JSON cJSON *details = json_new_object();
    json_add_string(details, "error", strerrorname_np(code));
    judge_outcome(broker, seq, details);
    return code;
}
