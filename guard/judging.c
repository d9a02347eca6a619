/* Asking the gate, and putting its answer into words. */
#include "guard/judging.h"

static const struct guard_rule doubts[] = {
    [DOUBT_SYNTAX] = {"shell.syntax", "it is not a complete shell command",
                      "check its quotes and brackets"},
    [DOUBT_LIMIT] = {"shell.limit", "it is too large or too deeply nested to follow",
                     "split it into smaller commands"},
    [DOUBT_PROGRAM] = {"shell.unknown-program", "what it runs comes from text that cannot be seen",
                       "write the command out, or save the script, read it and run it by name"},
};

static struct guard_rule explain(const struct judging *judging, const struct decision *decision)
{
    const struct policy_rule *rule =
        policy_set_find_rule(&judging->guard->policies, decision->rule);
    struct guard_rule words = {decision->rule, reason_meaning(decision->reason), NULL};
    const struct cedar_annotation *why = NULL;
    const struct cedar_annotation *safer = NULL;
    if (rule && decision->reason != REASON_RULE_ERROR) {
        why = cedar_annotation(rule->cedar,
                               span_of_string(rule->needs_approval ? "approval" : "why"));
        safer = cedar_annotation(rule->cedar, span_of_string("safer"));
    }
    if (why && why->value.length > 0)
        words.why = arena_string(&judging->answer->arena, why->value);
    if (safer)
        words.safer = arena_string(&judging->answer->arena, safer->value);
    return words;
}

/* A refusal takes the place of a request for approval, which takes the place of an allow. */
static bool conclude(struct judging *judging, struct guard_answer found, struct guard_rule rule,
                     bool may_be_excused)
{
    const struct guard_call *call = judging->call;
    struct guard_answer *answer = judging->answer;
    found.decision.rule = rule.id;
    found.why = rule.why;
    found.safer = rule.safer;
    found.resource = word_shown(found.resource, &answer->arena);
    found.part = word_shown(words_join(judging->argv, &judging->arena), &answer->arena);
    if (may_be_excused && call->excuses && call->excuses(&found, call->context))
        return true;
    bool can_go_on = found.decision.verdict == VERDICT_REQUIRE_APPROVAL;
    if (!can_go_on || answer->decision.verdict == VERDICT_ALLOW) {
        found.arena = answer->arena;
        *answer = found;
    }
    return can_go_on;
}

bool judging_doubt(struct judging *judging, enum doubt doubt)
{
    struct guard_answer found = {.decision = gate_refusal(REASON_UNJUDGEABLE),
                                 .action = judging->answer->action,
                                 .resource = word_of_gap(GAP_ANY)};
    /* To pass over a limit would be to pass over all that lies beyond it. */
    return conclude(judging, found, doubts[doubt], doubt != DOUBT_LIMIT);
}

bool judging_ask(struct judging *judging, struct request request)
{
    enum capability_class class = action_traits(request.action)->class;
    AUTO_FREE char *scope =
        class == CLASS_PROCESS ? span_to_string(request.command.name) : string_copy("/");
    struct grant grant = {class, scope, .host_path = scope, .rights = RIGHT_READ | RIGHT_WRITE};
    struct gate gate = {
        .agent.name = judging->call->agent,
        .grants = &(struct grants){&grant, 1},
        .policies = &judging->guard->policies,
        .quotas = quotas_default(),
    };
    struct capability capability = capability_from_grant(&grant, &gate.launch);
    request.capability = &capability;

    const struct guard_call *call = judging->call;
    const struct guard_rule *own = call->objects ? call->objects(&request, call->context) : NULL;
    struct guard_answer found = {
        .decision = own ? gate_refusal(REASON_RESERVED) : gate_decide(&gate, &request, 1, 0),
        .action = request.action,
        .resource = request_name(&request),
    };
    if (found.decision.verdict != VERDICT_ALLOW)
        return conclude(judging, found, own ? *own : explain(judging, &found.decision), !own);
    struct guard_answer *answer = judging->answer;
    if (answer->resource.length == 0 && found.action == answer->action) {
        answer->decision = found.decision;
        answer->resource = word_shown(found.resource, &answer->arena);
    }
    return true;
}
