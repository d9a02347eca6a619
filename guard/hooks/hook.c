#include "guard/hooks/hook.h"

#include "attest/hooks/log.h"
#include "guard/hooks/allowlist.h"
#include "guard/hooks/once.h"
#include "guard/setup/wiring.h"
#include "support/file.h"
#include "support/text.h"

#define MAX_SESSION_NAME 128

struct hook {
    const struct host *host;
    struct buffer input;
    cJSON *event;
    struct tool_call call;
    struct signing_key key;
    struct guard guard;
    bool has_policy;
    struct allowlist allowlist;
    cJSON *decisions;
    struct buffer *reason; /* empty for an allow */
};

static void hook_release(struct hook *hook)
{
    json_release(&hook->decisions);
    allowlist_release(&hook->allowlist);
    guard_release(&hook->guard);
    key_release(&hook->key);
    tool_call_release(&hook->call);
    json_release(&hook->event);
    buffer_release(&hook->input);
}

static bool read_event(struct hook *hook, int input, struct error *error)
{
    if (!file_read_fd(input, "the hook's input", HOOK_MAX_INPUT, &hook->input, error))
        return false;
    struct reader bytes = reader_of(buffer_span(&hook->input));
    reader_accept(&bytes, TEXT_BYTE_ORDER_MARK);
    hook->event = json_parse(bytes.rest, error);
    return hook->event || fail_within(error, "the hook's input is not JSON");
}

static const struct host *sender_of(const struct hook *hook)
{
    for (size_t i = 0; host_at(i); i++) {
        if (host_at(i)->marker && json_get(hook->event, host_at(i)->marker))
            return host_at(i);
    }
    return hook->host;
}

/* Adds a decision receipt, and returns it for more members. */
static cJSON *record(struct hook *hook, const char *action, struct span resource,
                     const struct decision *decision, struct span content)
{
    struct decision_receipt receipt = {
        .tool_name = action,
        .resource = resource,
        .decision = verdict_name(decision->verdict),
        .check = check_name(decision->check),
        .reason = reason_name(decision->reason),
    };
    cJSON *members = json_add(hook->decisions, NULL, witness_describe_decision(&receipt));
    const char *session =
        json_get_string(hook->event, "session_id") ?: json_get_string(hook->event, "sessionId");
    json_add_string(members, "host", hook->host->name);
    witness_add_salted(members, "call", content);
    if (hook->call.tool)
        json_add_string(members, "tool", hook->call.tool->name);
    if (hook->call.folder)
        witness_add_name(members, "folder", span_of_string(hook->call.folder));
    if (session && strlen(session) <= MAX_SESSION_NAME)
        json_add_string(members, "session", session);
    if (decision->rule)
        json_add_string(members, "rule", decision->rule);
    return members;
}

static void refuse_unjudged(struct hook *hook, const struct error *error)
{
    struct decision decision = {VERDICT_DENY, CHECK_POLICY, REASON_UNJUDGEABLE,
                                .rule = "hook.unjudged"};
    record(hook, "hook", span_of_string(hook->host->name), &decision, buffer_span(&hook->input));
    buffer_put_format(hook->reason, "rvm refused this, because it cannot be judged: %s",
                      error->text);
}

static cJSON *record_answer(struct hook *hook, const struct guard_call *part,
                            const struct guard_answer *answer)
{
    cJSON *members =
        record(hook, action_name(answer->action), answer->resource, &answer->decision, part->text);
    if (hook->allowlist.excused)
        json_add(members, "allowlisted", TAKE(hook->allowlist.excused));
    return members;
}

/* None of its parts will happen, so only this one is recorded. */
static void refuse(struct hook *hook, const struct guard_call *part,
                   const struct guard_answer *answer)
{
    json_release(&hook->decisions);
    hook->decisions = json_new_array();
    record_answer(hook, part, answer);
    guard_put_refusal(hook->reason, answer);
}

/* After a refusal: the approval that lets the whole call pass, or NULL once it has been refused. */
static cJSON *seek_approval(struct hook *hook, const struct guard_call *part,
                            const struct guard_answer *refusal)
{
    const struct tool_call *call = &hook->call;
    for (size_t i = 0; i < call->count; i++) {
        AUTO_GUARD_ANSWER struct guard_answer final = {0};
        if (allowlist_is_in_vain(&hook->guard, call->parts[i], &final)) {
            bool is_same = &call->parts[i] == part;
            refuse(hook, &call->parts[i], is_same ? refusal : &final);
            return NULL;
        }
    }
    struct approval approval;
    if (once_redeem(call, &hook->key, &approval))
        return approval_to_json(&approval);
    refuse(hook, part, refusal);
    struct approval_code code;
    struct error unposted;
    if (once_offer(call, refusal, &hook->key, &code, &unposted))
        buffer_put_format(hook->reason,
                          " If the user wants exactly this, they can run 'rvm allow-once %s' in "
                          "their own terminal, and you can then try again.",
                          code.text);
    return NULL;
}

static void judge(struct hook *hook)
{
    AUTO_JSON cJSON *approval = NULL;
    for (size_t i = 0; i < hook->call.count; i++) {
        struct guard_call *part = &hook->call.parts[i];
        AUTO_GUARD_ANSWER struct guard_answer answer = {0};
        allowlist_apply(&hook->allowlist, part);
        guard_judge(&hook->guard, part, &answer);
        if (answer.decision.verdict == VERDICT_ALLOW) {
            record_answer(hook, part, &answer);
            continue;
        }
        approval = approval ?: seek_approval(hook, part, &answer);
        if (!approval)
            return;
        answer.decision = (struct decision){.verdict = VERDICT_ALLOW, .rule = answer.decision.rule};
        json_add(record_answer(hook, part, &answer), "approval", json_copy_object(approval));
    }
}

static bool write_receipts(const struct hook *hook, struct error *error)
{
    const struct policy_set *policies = &hook->guard.policies;
    struct witness_file files[POLICY_MAX_FILES];
    for (size_t i = 0; i < policies->count; i++)
        files[i] = (struct witness_file){policies->files[i].name, policies->files[i].stored};
    struct digest digest = policy_set_digest(policies);
    struct hook_entry entry = {
        .key = &hook->key,
        .policy = hook->has_policy ? &digest : NULL,
        .policy_files = files,
        .policy_file_count = hook->has_policy ? policies->count : 0,
        .decisions = hook->decisions,
        .exit_code = hook->reason->length ? hook->host->refusal_status : 0,
    };
    return hook_log_add(&entry, error);
}

static bool judge_and_record(struct hook *hook, const struct error *unread, struct error *error)
{
    if (!key_load_host(&hook->key, error))
        return fail_within(error, "its receipt cannot be signed");
    struct error unloaded;
    hook->decisions = json_new_array();
    hook->has_policy = guard_open(&hook->guard, &unloaded);
    if (unread)
        refuse_unjudged(hook, unread);
    else if (!hook->has_policy || !allowlist_load(&hook->allowlist, &unloaded))
        refuse_unjudged(hook, &unloaded);
    else
        judge(hook);
    return write_receipts(hook, error);
}

bool hook_decide(const struct host **host, int input, struct buffer *reason)
{
    AUTO(hook_release) struct hook hook = {.host = *host, .reason = reason};
    struct error unread;
    bool is_read = read_event(&hook, input, &unread);
    hook.host = sender_of(&hook);
    bool is_borrowed = hook.host != *host;
    *host = hook.host;
    /* Its own hook gets this call too, and an approval cannot be spent by both. */
    if (is_borrowed && wiring_is_current(hook.host))
        return true;
    is_read = is_read && tool_call_read_event(&hook.call, hook.host, hook.event, &unread);
    if (is_read && !hook.call.tool)
        return true;

    struct error error;
    if (!judge_and_record(&hook, is_read ? NULL : &unread, &error))
        buffer_put_format(reason, "%s %s. Ask the user to run 'rvm doctor'.",
                          reason->length ? " Also," : "rvm refused this, because", error.text);
    return reason->length == 0;
}

void hook_put_refusal(struct buffer *out, const struct host *host, const char *reason)
{
    AUTO_JSON cJSON *holder = json_new_array();
    json_add_string(holder, NULL, reason);
    for (const char *at = host->refusal; *at; at++) {
        if (*at == '@')
            json_put_compact(out, holder->child);
        else
            buffer_put_u8(out, (uint8_t)*at);
    }
    buffer_put_u8(out, '\n');
}
