/* rvm policy show: the rules in force for agents on this host. */
#include "cli/command.h"
#include "cli/policy.h"
#include "guard/guard.h"
#include "guard/hooks/allowlist.h"
#include "guard/host_policy.h"
#include "support/home.h"
#include "support/text.h"

static const char help[] =
    "Usage: rvm policy show [--json]\n"
    "\n"
    "Lists the rules that hooks and 'rvm explain COMMAND' apply: the enabled packs, and your own\n"
    "policy/*.cedar in rvm's state folder. Their digest is the one in the hooks' receipts.\n"
    "Then it lists the exceptions of 'rvm allowlist' that have not expired.\n"
    "\n"
    "  --json   print one JSON object, which also has each file's text\n";

static void add_rule(cJSON *rules, const struct policy_rule *rule)
{
    cJSON *entry = json_add_object(rules, NULL);
    json_add_string(entry, "id", rule->id);
    json_add_string(entry, "effect",
                    rule->cedar->forbids   ? "forbid"
                    : rule->needs_approval ? "approval"
                                           : "permit");
    json_add_u64(entry, "line", rule->cedar->line);
    static const char *const notes[] = {"why", "safer"};
    for (size_t i = 0; i < COUNT_OF(notes); i++) {
        const struct cedar_annotation *note =
            cedar_annotation(rule->cedar, span_of_string(notes[i]));
        if (note)
            json_add_bytes(entry, notes[i], note->value);
    }
}

static cJSON *describe(const struct policy_set *set, const char *folder)
{
    cJSON *result = json_new_object();
    struct digest digest = policy_set_digest(set);
    json_add_string(result, "policy_digest", digest_name(&digest).text);
    json_add_string(result, "folder", folder);
    cJSON *files = json_add_array(result, "files");
    for (const struct policy_file *file = set->files; file < &set->files[set->count]; file++) {
        cJSON *entry = json_add_object(files, NULL);
        json_add_string(entry, "name", file->name);
        json_add_string(entry, "origin", file->author == POLICY_PACK ? "built in" : file->origin);
        AUTO_BUFFER struct buffer text = {0};
        struct error ignored;
        INVARIANT(text_decode(file->stored, &text, &ignored));
        json_add_string(entry, "text", buffer_string(&text));
        cJSON *rules = json_add_array(entry, "rules");
        for (size_t i = 0; i < file->rule_count; i++)
            add_rule(rules, &file->rules[i]);
    }
    return result;
}

static void add_exceptions(cJSON *result, const struct allowlist *allowlist)
{
    cJSON *live = json_add_array(result, "allowlist");
    for (const cJSON *entry = allowlist_entries(allowlist)->child; entry; entry = entry->next) {
        if (!allowlist_has_expired(entry))
            json_add(live, NULL, json_copy_object(entry));
    }
}

static void print(const cJSON *result)
{
    for (const cJSON *file = json_get(result, "files")->child; file; file = file->next) {
        cli_line(stdout, "%s (%s)", json_get_string(file, "name"), json_get_string(file, "origin"));
        for (const cJSON *rule = json_get(file, "rules")->child; rule; rule = rule->next)
            cli_line(stdout, "  %-9s%-22s %s", json_get_string(rule, "effect"),
                     json_get_string(rule, "id"), json_get_text(rule, "why"));
    }
    cli_line(stdout, "Your own rules go in %s/NAME.cedar.", json_get_string(result, "folder"));
    cli_line(stdout, "Digest %s", json_get_string(result, "policy_digest"));
    const cJSON *entry = json_get(result, "allowlist")->child;
    cli_line(stdout, "Allowlist%s", entry ? "" : ": empty");
    for (; entry; entry = entry->next) {
        AUTO_FREE char *line = allowlist_describe(entry);
        cli_line(stdout, "  %s", line);
    }
}

int verb_policy_show(int argc, char **argv)
{
    struct error error;
    AUTO_INVOCATION struct invocation invocation = {0};
    AUTO_GUARD struct guard guard = {0};
    AUTO_ALLOWLIST struct allowlist allowlist = {0};
    bool understood =
        command_parse(&(struct command){.help = help}, argc, argv, &invocation, &error);
    if (invocation.wants_help)
        return 0;
    AUTO_FREE char *folder = understood ? home_path(HOST_POLICY_FOLDER, &error) : NULL;
    if (!folder || !guard_open(&guard, &error) || !allowlist_load(&allowlist, &error))
        return policy_give_up(&error, invocation.json);
    AUTO_JSON cJSON *result = describe(&guard.policies, folder);
    add_exceptions(result, &allowlist);
    (invocation.json ? cli_print_json : print)(result);
    return 0;
}
