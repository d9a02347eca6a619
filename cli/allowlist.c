/* rvm allowlist: lasting exceptions to what hooks refuse. */
#include "guard/hooks/allowlist.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/command.h"
#include "policy/path.h"
#include "support/clock.h"
#include "support/text.h"

#define MAX_LIFETIME (SECOND * 3600 * 24 * 365 * 100)

static const char help[] =
    "Usage: rvm allowlist [list]\n"
    "       rvm allowlist add RULE|'COMMAND' [options]\n"
    "       rvm allowlist remove ID|RULE|'COMMAND'\n\n"
    "Keeps exceptions to what hooks refuse: a rule, by the id that a refusal names, or one exact\n"
    "command. Partitions are not affected.\n\n"
    "  --in DIR              only while the agent works in this folder, or beneath it\n"
    "  --path PATH           only for this file, or what is beneath this folder\n"
    "  --expires 7d          only for so long\n"
    "  --reason TEXT         a note for yourself\n";

struct settings {
    const char *folder;
    const char *path;
    const char *expires;
    const char *reason;
};

static void say(const struct invocation *invocation, const char *verb, const cJSON *entry)
{
    AUTO_FREE char *line = allowlist_describe(entry);
    command_say(invocation, "%s%s", verb, line);
}

static bool list(struct invocation *invocation, struct error *error)
{
    AUTO_ALLOWLIST struct allowlist allowlist = {0};
    if (!allowlist_load(&allowlist, error))
        return false;
    const cJSON *entries =
        json_add(invocation->data, "entries", cJSON_Duplicate(allowlist_entries(&allowlist), true));
    for (const cJSON *entry = entries->child; entry; entry = entry->next)
        say(invocation, "", entry);
    if (!entries->child)
        command_say(invocation, "There are no exceptions. 'rvm allowlist add' makes one.");
    return true;
}

static bool add_place(cJSON *entry, const char *member, const char *path, struct error *error)
{
    if (!path)
        return true;
    AUTO_FREE char *real = realpath(path, NULL);
    if (!real && (errno != ENOENT || !path_is_normal(span_of_string(path))))
        return fail_errno(error, "cannot find %s", path);
    json_add_string(entry, member, real ?: path);
    return true;
}

static bool add_expiry(cJSON *entry, const char *text, struct error *error)
{
    uint64_t lifetime;
    if (!text)
        return true;
    if (!text_parse_duration(text, &lifetime, error))
        return fail_within(error, "--expires");
    json_add_string(entry, "expires_at",
                    clock_timestamp(clock_wall() + size_min(lifetime, MAX_LIFETIME)).text);
    return true;
}

static bool is_rule(const struct policy_set *policies, const char *id)
{
    for (size_t i = 0; i < policies->count; i++) {
        for (size_t j = 0; j < policies->files[i].rule_count; j++) {
            if (!strcmp(policies->files[i].rules[j].id, id))
                return true;
        }
    }
    return false;
}

/* What is neither a rule nor refused is most likely a rule's id, misspelt. */
static bool add_subject(cJSON *entry, const char *subject, struct error *error)
{
    AUTO_GUARD struct guard guard = {0};
    if (!guard_open(&guard, error))
        return false;
    if (is_rule(&guard.policies, subject)) {
        json_add_string(entry, "rule", subject);
        return true;
    }
    AUTO_FREE char *here = getcwd(NULL, 0);
    struct guard_call call = {.kind = CALL_COMMAND,
                              .text = text_trim(span_of_string(subject)),
                              .folder = json_get_string(entry, "folder") ?: here ?: "/"};
    AUTO_GUARD_ANSWER struct guard_answer touch = {0};
    if (allowlist_is_in_vain(&guard, call, &touch))
        return fail(error, ERROR_POLICY, "there is no exception to %s: %s", touch.decision.rule,
                    touch.why);
    AUTO_GUARD_ANSWER struct guard_answer answer = {0};
    guard_judge(&guard, &call, &answer);
    AUTO_FREE char *command = span_to_string(call.text);
    json_add_string(entry, "command", command);
    return answer.decision.verdict != VERDICT_ALLOW ||
           fail(error, ERROR_USAGE,
                "'%s' is neither a rule nor a command that is refused; 'rvm policy show' lists the "
                "rules",
                subject);
}

static bool add(struct invocation *invocation, const struct settings *settings, struct error *error)
{
    cJSON *entry = json_add_object(invocation->data, "added");
    if (settings->reason)
        json_add_string(entry, "reason", settings->reason);
    if (!add_place(entry, "folder", settings->folder, error) ||
        !add_place(entry, "path", settings->path, error) ||
        !add_expiry(entry, settings->expires, error) ||
        !add_subject(entry, invocation->operands.items[1], error) || !allowlist_add(entry, error))
        return false;
    say(invocation, "Added ", entry);
    return true;
}

static bool remove_named(struct invocation *invocation, struct error *error)
{
    cJSON *removed = json_add_array(invocation->data, "removed");
    if (!allowlist_remove(invocation->operands.items[1], removed, error))
        return false;
    for (const cJSON *entry = removed->child; entry; entry = entry->next)
        say(invocation, "Removed ", entry);
    return true;
}

static bool run(struct invocation *invocation, void *argument, struct error *error)
{
    const struct settings *settings = argument;
    size_t count = invocation->operands.count;
    const char *action = count ? invocation->operands.items[0] : "list";
    bool is_bare = !settings->folder && !settings->path && !settings->expires && !settings->reason;
    if (!strcmp(action, "add") && count == 2)
        return add(invocation, settings, error);
    if (!strcmp(action, "remove") && count == 2 && is_bare)
        return remove_named(invocation, error);
    if (!strcmp(action, "list") && count < 2 && is_bare)
        return list(invocation, error);
    return fail(error, ERROR_USAGE,
                "expected 'list', 'add RULE|COMMAND [options]' or 'remove ID'; see 'rvm allowlist "
                "--help'");
}

int verb_allowlist(int argc, char **argv)
{
    struct settings settings = {0};
    const struct command command = {
        .help = help,
        .options = {{"in", .value = &settings.folder},
                    {"path", .value = &settings.path},
                    {"expires", .value = &settings.expires},
                    {"reason", .value = &settings.reason}},
        .max_operands = 2,
        .run = run,
    };
    return command_main(&command, &settings, argc, argv);
}
