#include "broker/judge.h"

#include <errno.h>
#include <string.h>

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
    error_set(&end.error, ERROR_POLICY, "the agent's partition was ended: %s",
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
}

void judge_add_refusal(const struct broker *broker, cJSON *object)
{
    enum reason reason = broker->last_refusal;
    json_add_string(object, "decision", verdict_name(reason_verdict(reason)));
    json_add_string(object, "check", check_name(reason_check(reason)));
    json_add_string(object, "reason", reason_name(reason));
}

const struct capability *judge_choose(const struct connection *asker, const struct request *request)
{
    if (asker->delegated)
        return asker->delegated;
    return gate_choose(asker->broker->gate, request, clock_monotonic());
}

struct decision judge_ask(const struct broker *broker, const struct operation *operation)
{
    return gate_decide(broker->gate, operation->requests, operation->count, clock_monotonic());
}

int judge_settle(struct broker *broker, const struct operation *operation,
                 const struct decision *decision, uint64_t *seq)
{
    bool allowed = decision->verdict == VERDICT_ALLOW;
    bool is_about_all = allowed || decision->check == CHECK_QUOTA;
    const struct request *request =
        &operation->requests[is_about_all ? operation->count - 1 : decision->request];
    AUTO_JSON cJSON *details = describe(operation, decision, request_name(request));
    struct decision_receipt receipt = {
        .tool_name = action_name(request->action),
        .resource = request_name(request),
        .decision = verdict_name(decision->verdict),
        .check = check_name(decision->check),
        .reason = reason_name(decision->reason),
        .details = details,
    };
    struct error error;
    uint64_t number;
    bool must_sync = allowed && action_traits(request->action)->irrevocable;
    if (!witness_decision(broker->witness, &receipt, &number, &error) ||
        (must_sync && !witness_sync(broker->witness, &error))) {
        broker_fail(broker, &error);
        return EIO;
    }
    gate_commit(broker->gate, decision, clock_monotonic());
    if (seq)
        *seq = number;
    broker->last_refusal = decision->reason;
    if (broker->events.decided)
        broker->events.decided(broker->owner, &receipt, number);
    if (allowed)
        return 0;
    broker->refusals++;
    stop_if_exhausted(broker);
    return decision->check == CHECK_QUOTA ? EDQUOT : EACCES;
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

void judge_outcome(struct broker *broker, uint64_t seq, const cJSON *details)
{
    struct error error;
    if (!witness_outcome(broker->witness, seq, details, &error))
        broker_fail(broker, &error);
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
