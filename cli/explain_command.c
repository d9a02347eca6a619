/* rvm explain 'COMMAND': how a hook on this host would answer it. */
#include <unistd.h>

#include "cli/command.h"
#include "cli/explain.h"
#include "cli/policy.h"
#include "guard/hooks/allowlist.h"

static void print_json(const struct guard_answer *answer)
{
    const struct decision *decision = &answer->decision;
    AUTO_JSON cJSON *result = json_new_object();
    json_add_string(result, "tool_name", action_name(answer->action));
    json_add_bytes(result, "resource", answer->resource);
    json_add_string(result, "decision", verdict_name(decision->verdict));
    json_add_string(result, "check", check_name(decision->check));
    json_add_string(result, "reason", reason_name(decision->reason));
    if (decision->verdict != VERDICT_ALLOW) {
        if (decision->rule)
            json_add_string(json_add_object(result, "rule"), "id", decision->rule);
        json_add_bytes(result, "part", answer->part);
        json_add_string(result, "why", answer->why);
        json_add_string(result, "safer", answer->safer);
    }
    cli_print_json(result);
}

static void print_text(const struct guard_answer *answer)
{
    const char *verdict = verdict_name(answer->decision.verdict);
    if (answer->decision.verdict == VERDICT_ALLOW) {
        cli_line(stdout, "%s: no rule in force refuses it", verdict);
        return;
    }
    cli_line(stdout, "%s: %s %.*s", verdict, action_name(answer->action),
             (int)answer->resource.length, answer->resource.data);
    if (answer->part.length > 0)
        cli_line(stdout, "  in      %.*s", (int)answer->part.length, answer->part.data);
    cli_line(stdout, "  rule    %s", answer->decision.rule ?: reason_name(answer->decision.reason));
    cli_line(stdout, "  why     %s", answer->why);
    if (answer->safer)
        cli_line(stdout, "  safer   %s", answer->safer);
}

int explain_command(const struct typed_command *typed, bool json)
{
    struct error error;
    AUTO_GUARD struct guard guard = {0};
    AUTO_ALLOWLIST struct allowlist allowlist = {0};
    AUTO_FREE char *here = getcwd(NULL, 0);
    const char *given = typed->folder ?: ".";
    if (!here && given[0] != '/') {
        error_set_errno(&error, "cannot find the current folder");
        return policy_give_up(&error, json);
    }
    if (!guard_open(&guard, &error) || !allowlist_load(&allowlist, &error))
        return policy_give_up(&error, json);
    AUTO_FREE char *folder = string_format("%s/%s", given[0] == '/' ? "" : here, given);
    struct guard_call call = {
        .kind = CALL_COMMAND,
        .text = span_of_string(typed->text),
        .folder = folder,
        .agent = typed->agent,
    };
    AUTO_GUARD_ANSWER struct guard_answer answer = {0};
    allowlist_apply(&allowlist, &call);
    guard_judge(&guard, &call, &answer);
    (json ? print_json : print_text)(&answer);
    return answer.decision.verdict == VERDICT_ALLOW ? 0 : 1;
}
