#include "broker/judge.h"

#include <errno.h>
#include <string.h>

#include "broker/peers/peers.h"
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

void judge_note_refusal(struct broker *broker, enum reason reason, struct approval_code code)
{
    broker->last_refusal = reason;
    broker->last_code = code;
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

struct decision judge_ask(const struct broker *broker, const struct operation *operation)
{
    struct decision decision =
        gate_decide(broker->gate, operation->requests, operation->count, clock_monotonic());
    approvals_offer(broker, operation, &decision);
    return decision;
}

static void commit(struct broker *broker, const struct operation *operation,
                   struct decision decision)
{
    if (peers_bear_decision(broker, operation, decision.verdict != VERDICT_ALLOW))
        decision.quotas &= ~QUOTA_BIT(QUOTA_REFUSALS);
    gate_commit(broker->gate, &decision, clock_monotonic());
}

struct settlement {
    struct decision decision;
    struct approval_step approval;
};

static void add_approval(cJSON *details, const struct settlement *settlement)
{
    if (settlement->approval.code.text[0])
        json_add_string(details, "approval_code", settlement->approval.code.text);
    if (settlement->decision.approved)
        json_add(details, "approval", approval_to_json(&settlement->decision.approval));
    if (settlement->approval.hold == HOLD_BEGINS)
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
    peers_name_asker(broker, operation, details);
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
    if (!approvals_settle(broker, operation, &settlement.decision, &settlement.approval, &error))
        return fail_closed(broker, &error);
    if (settlement.approval.hold == HOLD_GOES_ON)
        return JUDGE_HELD;
    if (operation->asker && !operation->asker->hold.asleep)
        hold_end(operation->asker);
    if (!record(broker, operation, &settlement, seq ?: &number, &error))
        return fail_closed(broker, &error);

    commit(broker, operation, settlement.decision);
    charge_evidence(broker);
    if (settlement.decision.verdict == VERDICT_ALLOW)
        return 0;
    broker->refusals++;
    judge_note_refusal(broker, settlement.decision.reason, settlement.approval.code);
    if (settlement.approval.hold == HOLD_BEGINS)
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
        decision = gate_refusal(REASON_NET_QUOTA);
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
