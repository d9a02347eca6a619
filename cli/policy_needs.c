#include "cli/policy_needs.h"

#include "guest/abi/channel.h"
#include "policy/scope.h"
#include "support/quote.h"
#include "support/text.h"

bool attempt_name(const struct attempt *attempt, const char *member, struct buffer *out)
{
    const char *escaped = json_get_string(attempt->receipt, member);
    AUTO_FREE char *digest_member = string_format("%s_sha256", member);
    return escaped && !json_get(attempt->receipt, digest_member) &&
           text_unescape(span_of_string(escaped), out) && text_is_utf8(buffer_span(out));
}

bool needs_leave_out(struct needs *needs, const struct attempt *attempt, const char *why)
{
    draft_note(&needs->draft, "left out %s of %.300s: %s", action_name(attempt->action),
               attempt->shown, why);
    return false;
}

static void grant(struct needs *needs, const struct attempt *attempt, const char *scope)
{
    AUTO_FREE char *text =
        string_format("%s=%s", class_name(action_traits(attempt->action)->class), scope);
    draft_grant(&needs->draft, text);
}

/* Adds `resource.NAME == "VALUE"` if the receipt has that member. False if it cannot be spelt. */
static bool pin(struct buffer *also, const struct attempt *attempt, const char *name)
{
    AUTO_BUFFER struct buffer value = {0};
    if (!json_get(attempt->receipt, name))
        return true;
    if (!attempt_name(attempt, name, &value))
        return false;
    buffer_put_format(also, "%sresource.%s == ", also->length ? " && " : "", name);
    quote_for_cedar(also, buffer_span(&value));
    return true;
}

static bool is_local(const struct endpoint *endpoint)
{
    return endpoint->literal.family ? !ip_is_public(&endpoint->literal)
                                    : endpoint_is_in_domain(endpoint, ".localhost");
}

static void grant_endpoint(struct needs *needs, const struct attempt *attempt,
                           const struct endpoint *endpoint)
{
    AUTO_BUFFER struct buffer scope = {0};
    endpoint_put(&scope, endpoint);
    grant(needs, attempt, buffer_string(&scope));
    if (is_local(endpoint))
        draft_note(&needs->draft, "kept the run's grant of %s, although it is not public",
                   buffer_string(&scope));
}

/* A name got past the capability check with a private address only if the operator gave that. */
static void keep_address(struct needs *needs, const struct attempt *attempt, uint16_t port)
{
    const char *text = json_get_string(attempt->receipt, "ip");
    struct ip_address ip;
    if (!text || !ip_parse(span_of_string(text), &ip))
        return;
    struct endpoint address = endpoint_of_address(&ip, port);
    if (json_string_is(attempt->receipt, "resolver", "operator"))
        draft_note(&needs->draft, "%s had its address from --resolve; give that again",
                   attempt->shown);
    else if (!ip_is_public(&ip))
        grant_endpoint(needs, attempt, &address);
}

static bool add_endpoint(struct needs *needs, const struct attempt *attempt)
{
    struct endpoint endpoint;
    struct error malformed;
    AUTO_BUFFER struct buffer also = {0};
    if (!endpoint_parse(span_of_string(attempt->shown), &endpoint, &malformed))
        return needs_leave_out(needs, attempt, reason_meaning(REASON_MALFORMED_RESOURCE));
    if (is_local(&endpoint) && reason_check(attempt->reason) == CHECK_CAPABILITY)
        return needs_leave_out(needs, attempt,
                               "its address is not public; grant it yourself if you mean to");
    if (endpoint_is_in_domain(&endpoint, CHANNEL_DOMAIN))
        return needs_leave_out(needs, attempt, "the config has no model or service of that name");
    buffer_put_format(&also, "resource.port == %u", endpoint.port);
    if (!pin(&also, attempt, "service") || !pin(&also, attempt, "method") ||
        !pin(&also, attempt, "path"))
        return needs_leave_out(needs, attempt, "Cedar cannot spell it");
    grant_endpoint(needs, attempt, &endpoint);
    if (reason_check(attempt->reason) != CHECK_CAPABILITY)
        keep_address(needs, attempt, endpoint.port);
    draft_permit(&needs->draft, attempt->action, "host", span_of_string(endpoint.host),
                 buffer_string(&also));
    return true;
}

/* The classes that are granted by name: which member holds it, and which others policy sees. */
static const struct named_class {
    const char *scope;
    const char *pinned[3];
} named_classes[CLASS_COUNT] = {
    [CLASS_PROCESS] = {"resource", {"sha256"}},
    [CLASS_MODEL] = {"resource", {"method", "path", "model"}},
    [CLASS_MCP] = {"server", {"server"}},
    [CLASS_STATE] = {.scope = "resource"},
    [CLASS_MESSAGING] = {"resource", {"capability"}},
};

/* Where a permit goes further than what was tried, or cannot know what will be. */
static void note_reach(struct needs *needs, const struct attempt *attempt, const char *scope)
{
    enum action action = attempt->action;
    struct draft *draft = &needs->draft;
    bool is_session = action == ACTION_MCP_CALL && !strcmp(attempt->shown, TOOL_ANY_NAME);
    if (action == ACTION_PROCESS_EXEC || action == ACTION_MCP_CALL || action == ACTION_DELEGATE)
        needs->lends_folders = true;

    if (action == ACTION_PROCESS_EXEC)
        draft_note(draft,
                   "the host command %s is permitted with any arguments, which receipts hide; "
                   "narrow it with resource.args",
                   scope);
    else if (action == ACTION_MCP_CALL && !is_session)
        draft_note(draft, "the tools of %s are permitted with any arguments, which receipts hide",
                   scope);
    else if (is_session && json_string_is(attempt->receipt, "operation", "start") &&
             attempt->reason != REASON_ALLOWED)
        draft_note(draft,
                   "the agent did not get as far as a tool of %s; the name \"" TOOL_ANY_NAME
                   "\" lets the server start, but permits none",
                   scope);
    else if (action == ACTION_DELEGATE)
        draft_note(draft, "what is handed to %s must be granted and permitted to this agent too",
                   scope);
    else if (action == ACTION_MESSAGE_RECEIVE && json_get(attempt->receipt, "capability"))
        draft_note(draft,
                   "what the agent did with a capability from %s is in its issuer's evidence; this "
                   "policy must permit that too, so add the rules yourself",
                   scope);
    if ((is_session || action == ACTION_MODEL_INVOKE) &&
        reason_check(attempt->reason) == CHECK_CAPABILITY)
        draft_note(draft, "the launch is refused unless the config defines %s", scope);
}

static bool add_named(struct needs *needs, const struct attempt *attempt)
{
    const struct named_class *class = &named_classes[action_traits(attempt->action)->class];
    if (!class->scope)
        return needs_leave_out(needs, attempt, "its class cannot be granted");
    const char *scope = json_get_string(attempt->receipt, class->scope);
    if (!scope || !scope_is_name(span_of_string(scope)))
        return needs_leave_out(needs, attempt, reason_meaning(REASON_MALFORMED_RESOURCE));
    AUTO_BUFFER struct buffer name = {0};
    AUTO_BUFFER struct buffer also = {0};
    bool is_spelt = attempt_name(attempt, "resource", &name);
    for (size_t i = 0; i < COUNT_OF(class->pinned) && class->pinned[i]; i++)
        is_spelt = is_spelt && pin(&also, attempt, class->pinned[i]);
    if (!is_spelt)
        return needs_leave_out(needs, attempt, "Cedar cannot spell it");
    /* An offer is a message.receive too, and hearing from a peer is no reason to take one. */
    if (attempt->action == ACTION_MESSAGE_RECEIVE && also.length == 0)
        buffer_put_string(&also, "resource.capability == \"\"");
    grant(needs, attempt, scope);
    draft_permit(&needs->draft, attempt->action, "name", buffer_span(&name), buffer_string(&also));
    /* A receipt names only the last of an operation's actions, and the others are reads. */
    if (attempt->action == ACTION_STATE_WRITE && json_get(attempt->receipt, "actions"))
        draft_permit(&needs->draft, ACTION_STATE_READ, "name", buffer_span(&name), "");
    note_reach(needs, attempt, scope);
    return true;
}

/* True if other grants and another policy of the operator's could have let it through. */
static bool is_within_reach(enum reason reason)
{
    switch (reason) {
    case REASON_ALLOWED:
    case REASON_NOT_GRANTED:
    case REASON_OUTSIDE_SCOPE:
    case REASON_MISSING_RIGHT:
    case REASON_POLICY_FORBIDS:
    case REASON_POLICY_NO_PERMIT:
    case REASON_RULE_ERROR:
        return true;
    default:
        return reason_verdict(reason) != VERDICT_DENY;
    }
}

/* A refusal that the operator chose is not undone in silence. */
static void note_override(struct needs *needs, const struct attempt *attempt)
{
    bool was_chosen = attempt->reason == REASON_POLICY_FORBIDS ||
                      attempt->reason == REASON_RULE_ERROR ||
                      reason_verdict(attempt->reason) == VERDICT_REQUIRE_APPROVAL ||
                      json_get(attempt->receipt, "approval");
    const char *rule = json_get_string(attempt->receipt, "rule");
    if (was_chosen)
        draft_note(&needs->draft,
                   "%s of %.300s is permitted outright, which the rule %s did not do",
                   action_name(attempt->action), attempt->shown, rule ? rule : "in force");
    else if (reason_check(attempt->reason) == CHECK_QUOTA)
        draft_note(&needs->draft, "%s: %s", reason_name(attempt->reason),
                   reason_meaning(attempt->reason));
}

static bool read_attempt(const cJSON *receipt, struct attempt *attempt)
{
    *attempt = (struct attempt){receipt, .shown = json_get_string(receipt, "resource")};
    while (attempt->action < ACTION_COUNT &&
           !json_string_is(receipt, "tool_name", action_name(attempt->action)))
        attempt->action++;
    while (attempt->reason < REASON_COUNT &&
           !json_string_is(receipt, "reason", reason_name(attempt->reason)))
        attempt->reason++;
    return attempt->shown && attempt->action < ACTION_COUNT && attempt->reason < REASON_COUNT;
}

/* Another partition must not be able to write a grant into this one's suggestion. */
static bool check_is_own(struct needs *needs, const struct attempt *attempt)
{
    const char *holder = json_get_string(json_get(attempt->receipt, "holder"), "name");
    bool lacks_grant = reason_check(attempt->reason) == CHECK_CAPABILITY;
    if (json_get(attempt->receipt, "issuer"))
        return needs_leave_out(needs, attempt, "it was tried under another partition's grant");
    if (holder && lacks_grant)
        return needs_leave_out(needs, attempt, "a peer tried it, beyond what it was handed");
    if (attempt->action == ACTION_MESSAGE_RECEIVE && lacks_grant)
        return needs_leave_out(needs, attempt,
                               "that partition came unasked; grant it yourself if you mean to");
    if (holder)
        draft_note(&needs->draft, "what %.100s tried with a capability from this agent counts too",
                   holder);
    return true;
}

static bool add_attempt(struct needs *needs, const struct attempt *attempt)
{
    if (!is_within_reach(attempt->reason))
        return needs_leave_out(needs, attempt, reason_meaning(attempt->reason));
    if (!check_is_own(needs, attempt))
        return false;
    switch (action_traits(attempt->action)->class) {
    case CLASS_FILESYSTEM:
        return needs_add_file(needs, attempt);
    case CLASS_NETWORK:
        return add_endpoint(needs, attempt);
    default:
        return add_named(needs, attempt);
    }
}

void needs_add(struct needs *needs, const cJSON *receipt)
{
    struct attempt attempt;
    if (!read_attempt(receipt, &attempt))
        draft_note(&needs->draft, "left out a decision whose action or reason this rvm lacks");
    else if (add_attempt(needs, &attempt))
        note_override(needs, &attempt);
}

static void note_missing_packs(struct needs *needs, const cJSON *launch)
{
    const cJSON *files = json_get(launch, "policy");
    for (const struct pack *each = pack_list; each->name; each++) {
        const char *pack = each->file_name;
        /* These are also left out where no command could be granted. */
        if (!pack_traits(each)->is_for_commands && !json_lists(files, pack))
            draft_note(&needs->draft, "the run went without %s, and may need its --no-pack again",
                       pack);
    }
}

bool needs_open(struct needs *needs, const cJSON *launch, struct error *error)
{
    if (!policy_set_add_packs(&needs->packs, NULL, 0, error))
        return false;
    note_missing_packs(needs, launch);
    return needs_read_folders(needs, launch, error);
}

void needs_close(struct needs *needs)
{
    needs_grant_folders(needs);
    if (needs->draft.grants.count > GRANT_MAX_COUNT)
        draft_note(&needs->draft, "a run takes at most %d grants; join hosts as *.suffix",
                   GRANT_MAX_COUNT);
}

void needs_release(struct needs *needs)
{
    draft_release(&needs->draft);
    policy_set_release(&needs->packs);
    grants_release(&needs->folders);
}
