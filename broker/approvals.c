#include "broker/approvals.h"

#include <errno.h>

#include "broker/judge.h"
#include "policy/approval_store.h"
#include "support/clock.h"

#define NOTICE_VERSION 1

static bool can_be_approved(const struct broker *broker, const struct decision *decision)
{
    return decision->verdict == VERDICT_REQUIRE_APPROVAL && broker->approvals.options.key;
}

static struct approval_request request_of(const struct broker *broker,
                                          const struct operation *operation)
{
    return approval_request_of(broker->approvals.options.key,
                               operation_describe(operation, &broker->gate->agent));
}

void approvals_offer(const struct broker *broker, const struct operation *operation,
                     struct decision *decision)
{
    if (!can_be_approved(broker, decision))
        return;
    AUTO_APPROVAL_REQUEST struct approval_request request = request_of(broker, operation);
    struct offered_approval offer = {.request = buffer_span(&request.canonical),
                                     .wall = clock_wall()};
    if (approval_store_find(&request.code, &offer.approval))
        *decision = gate_decide_with(broker->gate, operation->requests, operation->count, &offer,
                                     clock_monotonic());
}

static bool is_remembered(const struct approvals *approvals, const struct approval_code *code)
{
    for (size_t i = 0; i < size_min(approvals->posted_count, APPROVALS_MAX_POSTED); i++) {
        if (strcmp(approvals->posted[i].text, code->text) == 0)
            return true;
    }
    return false;
}

static void remember(struct approvals *approvals, const struct approval_code *code)
{
    struct approval_code *slot = &approvals->posted[approvals->posted_count % APPROVALS_MAX_POSTED];
    if (approvals->posted_count == 0)
        approval_store_prune();
    if (approvals->posted_count++ >= APPROVALS_MAX_POSTED)
        approval_store_withdraw(slot);
    *slot = *code;
}

/* Lets the operator read the request. `rule` is the one that asks for approval. */
static bool post(struct broker *broker, const struct approval_request *request, const char *rule,
                 struct error *error)
{
    const struct approval_code *code = &request->code;
    const struct approval_options *options = &broker->approvals.options;
    /* Another run's notice of the same request is replaced, since it names that run. */
    if (!is_remembered(&broker->approvals, code))
        remember(&broker->approvals, code);
    else if (approval_store_is_posted(code))
        return true;

    AUTO_JSON cJSON *notice = json_new_object();
    json_add_integer(notice, "version", NOTICE_VERSION);
    json_add_string(notice, "partition", options->partition);
    json_add_string(notice, "name", options->name);
    json_add_string(notice, "agent", broker->gate->agent.name);
    json_add_string(notice, "rule", rule);
    json_add_bytes(notice, "why", policy_set_approval_note(broker->gate->policies, rule));
    return approval_store_post(request, notice, error);
}

bool approvals_settle(struct broker *broker, const struct operation *operation,
                      struct decision *decision, struct approval_step *step, struct error *error)
{
    if (!decision->approved && !can_be_approved(broker, decision))
        return true;
    AUTO_APPROVAL_REQUEST struct approval_request request = request_of(broker, operation);
    step->code = request.code;
    if (decision->approved) {
        if (approval_store_spend(&request.code, &decision->approval, error))
            return true;
        if (error->system_code != EEXIST)
            return false;
        /* Another partition of the same container was quicker. */
        *decision =
            gate_decide(broker->gate, operation->requests, operation->count, clock_monotonic());
        if (!can_be_approved(broker, decision))
            return true;
    }
    step->hold = hold_operation(operation, &request.code);
    if (step->hold == HOLD_RAN_OUT)
        decision->reason = REASON_APPROVAL_TIMEOUT;
    return post(broker, &request, decision->rule, error);
}

bool approvals_have_news(const struct approvals *approvals, const struct approval_code *code)
{
    struct approval approval;
    return approval_store_find(code, &approval) ||
           (is_remembered(approvals, code) && !approval_store_is_posted(code));
}
