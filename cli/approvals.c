/* rvm approvals and rvm allow-once: the requests that wait for a person, and the answer to one. */
#include <unistd.h>

#include "cli/screen.h"
#include "crypto/host_key.h"
#include "guard/hooks/once.h"
#include "policy/approval_store.h"
#include "support/clock.h"

static const char list_help[] =
    "Usage: rvm approvals [ID]\n\n"
    "Lists the requests of the last 24 hours that an @approval rule refused or is holding: all of\n"
    "them, or those of one partition, by its name or the start of its id.\n";

static const char allow_help[] =
    "Usage: rvm allow-once CODE [--yes]\n\n"
    "Shows the exact request that has this code, and signs an approval with the host's key. It "
    "lets\n"
    "the same container make that request once, within 24 hours, in this run or a later one.\n"
    "A code from a hook lets the next identical call in that folder pass, and needs a terminal.\n\n"
    "  --yes                 do not ask; for a partition's request, it needs no terminal\n";

static bool belongs_to(const cJSON *notice, const char *partition)
{
    return json_string_is(notice, "name", partition) ||
           span_starts_with(span_of_string(json_get_text(notice, "partition")), partition);
}

static void say_row(const struct invocation *invocation, const cJSON *notice, bool approved)
{
    const cJSON *request = json_get(notice, "request");
    const cJSON *needs = json_get(request, "needs");
    const cJSON *last = cJSON_GetArrayItem(needs, cJSON_GetArraySize(needs) - 1);
    command_say(invocation, "%s  %-8s  %s  %-12.12s  %s %.200s", json_get_text(notice, "code"),
                approved ? "approved" : "waiting", json_get_text(notice, "asked_at"),
                json_get_string(notice, "name") ?: json_get_text(notice, "partition"),
                json_get_text(last, "action"), json_get_text(last, "resource"));
}

static bool list_under(const struct signing_key *key, const struct invocation *invocation,
                       cJSON *shown, struct error *error)
{
    AUTO_JSON cJSON *notices = approval_store_list(key, error);
    if (!notices)
        return false;

    const cJSON *notice;
    cJSON_ArrayForEach (notice, notices) {
        if (invocation->operands.count && !belongs_to(notice, invocation->operands.items[0]))
            continue;
        struct approval_code code;
        struct approval approval;
        bool approved = approval_code_parse(json_get_text(notice, "code"), &code) &&
                        approval_store_find(&code, &approval);
        json_add_bool(json_add(shown, NULL, json_copy_object(notice)), "approved", approved);
        say_row(invocation, notice, approved);
    }
    return true;
}

/* A partition keeps the key that it was launched under, and asks under that one. */
static bool list(struct invocation *invocation, void *unused, struct error *error)
{
    (void)unused;
    AUTO_HOST_KEYS struct host_keys keys = {0};
    if (!host_keys_load(&keys, error))
        return false;
    approval_store_prune();
    cJSON *shown = json_add_array(invocation->data, "requests");
    for (size_t i = keys.count; i-- > 0;) {
        const struct host_key *key = &keys.items[i];
        if (!key->term.revoked && !list_under(&key->key, invocation, shown, error))
            return false;
    }
    if (!shown->child)
        command_say(invocation, "No request waits for an approval.");
    return true;
}

int verb_approvals(int argc, char **argv)
{
    const struct command command = {.help = list_help, .max_operands = 1, .run = list};
    return command_main(&command, NULL, argc, argv);
}

/* All of it is shown, since all of it is approved. */
static void show(FILE *stream, const cJSON *notice)
{
    bool is_hooks = once_is_from_hook(notice);
    screen_line(stream, "The agent '%s', %s%s, asked at %s:", json_get_text(notice, "agent"),
                is_hooks ? "on this host" : "in partition ", json_get_text(notice, "partition"),
                json_get_text(notice, "asked_at"));
    AUTO_BUFFER struct buffer text = {0};
    json_put_readable(&text, json_get(notice, "request"));
    for (struct reader lines = reader_of(buffer_span(&text)); !reader_done(&lines);) {
        struct span line = reader_until(&lines, '\n');
        screen_line(stream, "  %.*s", (int)line.length, (const char *)line.data);
    }
    const char *why = json_get_text(notice, "why");
    screen_line(stream, "The rule %s %s%s%s", json_get_text(notice, "rule"),
                is_hooks ? "refused it" : "asks for approval", *why ? ": " : ".", why);
}

static bool confirm(const cJSON *notice, struct error *error)
{
    show(stderr, notice);
    if (!isatty(STDIN_FILENO))
        return fail(error, ERROR_USAGE,
                    "there is no terminal to ask at; add --yes to approve this");
    fputs("Allow this once? [y/N] ", stderr);
    char answer[sizeof "yes\n"] = "";
    return (fgets(answer, sizeof answer, stdin) &&
            (!strcasecmp(answer, "y\n") || !strcasecmp(answer, "yes\n"))) ||
           fail(error, ERROR_POLICY, "the request was not approved");
}

static bool allow_once(struct invocation *invocation, void *yes, struct error *error)
{
    struct approval_code code;
    if (!approval_code_parse(invocation->operands.items[0], &code))
        return fail(error, ERROR_USAGE, "'%s' is not a code; 'rvm approvals' lists them",
                    invocation->operands.items[0]);
    AUTO_HOST_KEYS struct host_keys keys = {0};
    if (!host_keys_load(&keys, error))
        return false;
    approval_store_prune();
    AUTO_BUFFER struct buffer request = {0};
    const struct signing_key *key = NULL;
    cJSON *notice = NULL;
    for (size_t i = 0; i < keys.count && !notice; i++) {
        key = &keys.items[i].key;
        buffer_truncate(&request, 0);
        if (!keys.items[i].term.revoked)
            notice = approval_store_read(key, &code, &request, error);
    }
    if (!notice)
        return false;
    json_add(invocation->data, "approved", notice);
    /* An agent on the host can run rvm too, but its commands have no terminal. */
    if (once_is_from_hook(notice) && !isatty(STDIN_FILENO))
        return fail(
            error, ERROR_USAGE,
            "a hook's call is approved only at a terminal, even with --yes; run this in your own");
    if (!*(bool *)yes && !confirm(notice, error))
        return false;
    if (*(bool *)yes && !invocation->json && !invocation->quiet)
        show(stdout, notice);

    struct approval approval = approval_sign(key, buffer_span(&request), clock_wall());
    if (!approval_store_give(&code, &approval, error))
        return false;
    json_add(invocation->data, "approval", approval_to_json(&approval));
    command_say(invocation, "Approved %s for one use, until %s", code.text,
                clock_timestamp(approval.expires * SECOND).text);
    return true;
}

int verb_allow_once(int argc, char **argv)
{
    bool yes = false;
    const struct command command = {
        .help = allow_help,
        .options = {{"yes", .flag = &yes}},
        .min_operands = 1,
        .max_operands = 1,
        .run = allow_once,
    };
    return command_main(&command, &yes, argc, argv);
}
