/* The policy check: how the rules of the packs, the operator and the publisher combine. */
#include "policy/entities.h"
#include "policy/policy_set.h"

static const struct {
    enum reason forbids;
    enum reason no_permit;
} refusals[] = {
    [POLICY_PACK] = {REASON_PACK_FORBIDS, REASON_ALLOWED}, /* packs only forbid */
    [POLICY_OPERATOR] = {REASON_POLICY_FORBIDS, REASON_POLICY_NO_PERMIT},
    [POLICY_PUBLISHER] = {REASON_PUBLISHER_FORBIDS, REASON_PUBLISHER_NO_PERMIT},
};

/* Of the outcomes that a rule could have, the one that does most to let the request through. */
static enum cedar_outcome at_best(const struct cedar_request *request,
                                  const struct cedar_policy *policy, cedar_unknown *unknown)
{
    unsigned possible = cedar_apply_partly(request, policy, unknown);
    enum cedar_outcome best = policy->forbids ? CEDAR_UNSATISFIED : CEDAR_SATISFIED;
    enum cedar_outcome next = policy->forbids ? CEDAR_SATISFIED : CEDAR_UNSATISFIED;
    if (possible & CEDAR_OUTCOME_BIT(best))
        return best;
    return possible & CEDAR_OUTCOME_BIT(next) ? next : CEDAR_FAILED;
}

/* One author's files act as one Cedar policy set, except that a rule in error denies. */
static struct policy_answer judge_as(const struct policy_set *set, enum policy_author author,
                                     enum action action, const struct cedar_request *request,
                                     cedar_unknown *unknown)
{
    bool has_spoken = false;
    const struct policy_rule *permit = NULL;
    for (size_t i = 0; i < set->count; i++) {
        const struct policy_file *file = &set->files[i];
        if (file->author != author)
            continue;
        has_spoken = true;
        for (size_t j = 0; j < file->rule_count; j++) {
            const struct policy_rule *rule = &file->rules[j];
            if (!(rule->actions & 1U << action))
                continue;
            enum cedar_outcome outcome = unknown ? at_best(request, rule->cedar, unknown)
                                                 : cedar_apply(request, rule->cedar);
            if (outcome == CEDAR_UNSATISFIED)
                continue;
            if (outcome == CEDAR_FAILED)
                return (struct policy_answer){REASON_RULE_ERROR, rule->id};
            if (rule->cedar->forbids)
                return (struct policy_answer){refusals[author].forbids, rule->id};
            /* A broader permit does not excuse a request from approval. */
            if (!permit || (rule->needs_approval && !permit->needs_approval))
                permit = rule;
        }
    }
    if (!permit)
        return (struct policy_answer){has_spoken ? refusals[author].no_permit : REASON_ALLOWED,
                                      NULL};
    /* An approval is for one exact request, so an open one only learns that it could be had. */
    return (struct policy_answer){
        permit->needs_approval && !unknown ? REASON_APPROVAL_REQUIRED : REASON_ALLOWED, permit->id};
}

struct policy_answer policy_set_judge(const struct policy_set *set, const struct agent *agent,
                                      const struct request *request)
{
    AUTO_ARENA struct arena arena = {0};
    struct cedar_request described = entities_describe(agent, request, &arena);
    cedar_unknown *unknown = entities_unknown(request);
    struct policy_answer permit = {REASON_ALLOWED, NULL};
    for (enum policy_author author = 0; author < COUNT_OF(refusals); author++) {
        struct policy_answer answer = judge_as(set, author, request->action, &described, unknown);
        if (reason_check(answer.reason) == CHECK_POLICY)
            return answer;
        if (!permit.rule || (permit.reason == REASON_ALLOWED && answer.reason != REASON_ALLOWED))
            permit = answer;
    }
    return permit;
}
