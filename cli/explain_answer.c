/* What each check says of a request. The gate stops at its first refusal; this goes on. */
#include "cli/cli.h"
#include "cli/explain.h"
#include "policy/scope.h"
#include "support/clock.h"

/* `rule` is the very pointer that the gate gave, since two rules may have one id. */
static void add_rule(cJSON *parent, const struct policy_set *set, const char *rule)
{
    for (const struct policy_file *file = set->files; file < &set->files[set->count]; file++) {
        for (size_t i = 0; i < file->rule_count; i++) {
            if (file->rules[i].id != rule)
                continue;
            cJSON *about = json_add_object(parent, "rule");
            json_add_string(about, "id", rule);
            json_add_string(about, "file", file->origin);
            json_add_u64(about, "line", file->rules[i].cedar->line);
        }
    }
}

static cJSON *add_check(cJSON *checks, enum check check, const char *answer, const char *detail)
{
    cJSON *entry = json_add_object(checks, NULL);
    json_add_string(entry, "check", check_name(check));
    json_add_string(entry, "answer", answer);
    json_add_string(entry, "detail", detail);
    return entry;
}

/* `reason` may be another check's, and then this one has passed. */
static cJSON *add_answer(cJSON *checks, enum check check, enum reason reason, const char *passed)
{
    if (reason_check(reason) != check)
        return add_check(checks, check, "pass", passed);
    cJSON *entry = add_check(checks, check, "refuse", reason_meaning(reason));
    json_add_string(entry, "reason", reason_name(reason));
    return entry;
}

static void add_capability(cJSON *checks, const struct request *request, enum reason reason)
{
    AUTO_BUFFER struct buffer grant = {0};
    if (request->capability) {
        buffer_put_string(&grant, "granted by ");
        grant_put(&grant, request->capability->grant);
    }
    add_answer(checks, CHECK_CAPABILITY, reason, buffer_string(&grant));
}

/* Policy sees only what is well formed, and a file only together with its place on the host. */
static bool policy_can_judge(const struct request *request)
{
    enum capability_class class = action_traits(request->action)->class;
    if (class != CLASS_FILESYSTEM)
        return scope_is_resource(class, request_scope(request));
    return request->capability &&
           scope_holds(class, request->capability->scope, request_scope(request));
}

static struct policy_answer add_policy(cJSON *checks, const struct gate *gate,
                                       const struct request *request)
{
    if (!policy_can_judge(request)) {
        add_check(checks, CHECK_POLICY, "not_asked", "it has no resource to judge");
        return (struct policy_answer){REASON_ALLOWED, NULL};
    }
    struct policy_answer answer = policy_set_judge(gate->policies, &gate->agent, request);
    const char *passed = answer.rule ? "permitted" : "no pack forbids it, and there is no --policy";
    add_rule(add_answer(checks, CHECK_POLICY, answer.reason, passed), gate->policies, answer.rule);
    return answer;
}

static void add_checks(cJSON *checks, const struct gate *gate, const struct request *request,
                       uint64_t now)
{
    /* With no policy in its way, the same gate shows what the other three say. */
    static const struct policy_set no_policies;
    struct gate lenient = *gate;
    lenient.policies = &no_policies;
    enum reason others = gate_decide(&lenient, request, 1, now).reason;

    add_capability(checks, request, others);
    struct policy_answer policy = add_policy(checks, gate, request);
    if (reason_check(others) == CHECK_CAPABILITY) {
        add_check(checks, CHECK_PROOF, "not_asked", "it needs a capability");
        add_check(checks, CHECK_QUOTA, "not_asked", "it needs a capability");
        return;
    }
    bool needs_approval = reason_check(policy.reason) == CHECK_PROOF;
    cJSON *proof =
        add_answer(checks, CHECK_PROOF, needs_approval ? policy.reason : others,
                   "the capability is the operator's grant, and no approval is asked for");
    if (needs_approval)
        add_rule(proof, gate->policies, policy.rule);
    add_answer(checks, CHECK_QUOTA, others, "there is room at the start of a run");
}

cJSON *explain_answer(const struct gate *gate, const struct supposition *supposition)
{
    const struct request *request = &supposition->request;
    uint64_t now = clock_monotonic();
    struct decision decision = gate_decide(gate, request, 1, now);
    cJSON *answer = json_new_object();
    json_add_string(answer, "tool_name", action_name(request->action));
    json_add_bytes(answer, "resource", request_name(request));
    json_add_string(answer, "decision", verdict_name(decision.verdict));
    json_add_string(answer, "check", check_name(decision.check));
    json_add_string(answer, "reason", reason_name(decision.reason));
    add_rule(answer, gate->policies, decision.rule);
    add_checks(json_add_array(answer, "checks"), gate, request, now);
    json_add(answer, "notes", cJSON_Duplicate(supposition->notes, true));
    return answer;
}

static void print_check(const cJSON *entry)
{
    const char *reason = json_get_string(entry, "reason");
    const char *answer = json_string_is(entry, "answer", "pass") ? "pass" : "not asked";
    cli_line(stdout, "  %-12s%-11s%s%s%s", json_get_string(entry, "check"),
             reason ? "REFUSE" : answer, reason ? reason : "", reason ? ": " : "",
             json_get_string(entry, "detail"));
    const cJSON *rule = json_get(entry, "rule");
    if (rule)
        cli_line(stdout, "  %-23srule %s, at %s:%d", "", json_get_string(rule, "id"),
                 json_get_string(rule, "file"), json_get(rule, "line")->valueint);
}

void explain_print(const cJSON *answer)
{
    cli_line(stdout, "%s: %s %s", json_get_string(answer, "decision"),
             json_get_string(answer, "tool_name"), json_get_string(answer, "resource"));
    for (const cJSON *entry = json_get(answer, "checks")->child; entry; entry = entry->next)
        print_check(entry);
    for (const cJSON *note = json_get(answer, "notes")->child; note; note = note->next)
        cli_line(stdout, "note: %s", note->valuestring);
}
