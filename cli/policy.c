/* rvm policy: the verbs for whoever writes one. */
#include "cli/policy.h"

#include "cli/command.h"
#include "support/suggest.h"

static const char help[] =
    "Usage: rvm policy check FILE... [--publisher] [--json]\n"
    "       rvm policy replace ID FILE... [--json]\n"
    "       rvm policy schema [--json]\n"
    "       rvm policy show [--json]\n"
    "       rvm policy suggest EVIDENCE_DIR [--key HOSTKEY] [--json]\n"
    "\n"
    "  check     find the faults that would refuse a launch\n"
    "  replace   put other files in the place of a running partition's --policy\n"
    "  schema    print the actions and attributes that a policy can name, as a Cedar schema\n"
    "  show      list the rules in force for agents on this host\n"
    "  suggest   write the narrowest grants and policy that allow what a run tried\n"
    "\n"
    "'rvm policy check --help' describes one. 'rvm explain' tries a policy on a request.\n";

static const char schema[] =
#define EMBEDDED(name, text) text
#include "cli/schema.inc"
#undef EMBEDDED
    ;

int policy_give_up(const struct error *error, bool json)
{
    cli_complain(error);
    if (json) {
        AUTO_JSON cJSON *result = json_new_object();
        json_add_string(result, "error", error->text);
        cli_print_json(result);
    }
    return ERROR_USAGE;
}

static int verb_policy_schema(int argc, char **argv)
{
    struct error error;
    AUTO_INVOCATION struct invocation invocation = {0};
    bool understood =
        command_parse(&(struct command){.help = help}, argc, argv, &invocation, &error);
    if (invocation.wants_help)
        return 0;
    if (!understood)
        return policy_give_up(&error, invocation.json);
    AUTO_JSON cJSON *result = json_new_object();
    json_add_string(result, "schema", schema);
    if (invocation.json)
        cli_print_json(result);
    else
        fputs(schema, stdout);
    return 0;
}

static const struct {
    const char *name;
    char *title;
    int (*run)(int argc, char **argv);
} verbs[] = {
    {"check", "policy check", verb_policy_check},
    {"replace", "policy replace", verb_policy_replace},
    {"schema", "policy schema", verb_policy_schema},
    {"show", "policy show", verb_policy_show},
    {"suggest", "policy suggest", verb_policy_suggest},
};

int verb_policy(int argc, char **argv)
{
    struct suggestion suggestion = {.typed = span_of_string(argc > 1 ? argv[1] : "")};
    for (size_t i = 0; i < COUNT_OF(verbs); i++) {
        if (span_is(suggestion.typed, verbs[i].name)) {
            argv[1] = verbs[i].title;
            return verbs[i].run(argc - 1, &argv[1]);
        }
        suggestion_offer(&suggestion, verbs[i].name);
    }
    struct error error;
    AUTO_INVOCATION struct invocation invocation = {0};
    struct command command = {.help = help, .max_operands = SIZE_MAX};
    if (command_parse(&command, argc, argv, &invocation, &error))
        error_set(&error, ERROR_USAGE, "say first what to do with a policy; %s",
                  suggestion_advice(&suggestion).text);
    return invocation.wants_help ? 0 : policy_give_up(&error, invocation.json);
}
