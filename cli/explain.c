/* rvm explain: how the gate of a run with these options would answer one request. */
#include "cli/explain.h"

#include "cli/policy.h"
#include "cli/run_flags.h"
#include "partition/channel.h"
#include "support/suggest.h"

static const char help[] =
    "Usage: rvm explain [--cwd DIR] [--agent NAME] [--json] 'COMMAND'\n"
    "       rvm explain [FILE.rvf] [options] REQUEST\n"
    "\n"
    "The first judges a shell command, given as one word, as a hook on this host would. It does\n"
    "not run it.\n"
    "\n"
    "The second says how each of the four checks of a partition would answer a request, and\n"
    "which rule decides. It takes the options of 'rvm run', runs nothing and needs no KVM.\n"
    "A REQUEST is one of:\n"
    "\n"
    "  fs.read | fs.write | fs.list | fs.delete  GUEST_PATH\n"
    "  net.connect HOST:PORT [--ip ADDRESS]\n"
    "  net.connect --service NAME [--method M] [--path P]\n"
    "  process.exec NAME [ARG...]           every word after NAME is the command's\n"
    "  model.invoke NAME [--method M] [--path P] [--model MODEL]\n"
    "  mcp.call SERVER TOOL [JSON_ARGUMENTS]\n"
    "  message.send PEER\n"
    "  message.receive PEER [CLASS=SCOPE]   a message, or a capability that PEER hands over\n"
    "  capability.delegate PEER CLASS=SCOPE\n"
    "\n"
    "Without FILE.rvf, every class counts as declared and there is no publisher's policy.\n"
    "\n"
    "Exit status: 0 allowed, 1 refused, 2 bad input or a launch that would be refused.\n";

static bool find_action(const char *word, enum action *action)
{
    for (*action = 0; *action < ACTION_COUNT; (*action)++) {
        if (!strcmp(word, action_name(*action)))
            return true;
    }
    return false;
}

static struct suggestion suggest_action(const char *word)
{
    struct suggestion suggestion = {.typed = span_of_string(word)};
    for (enum action action = 0; action < ACTION_COUNT; action++)
        suggestion_offer(&suggestion, action_name(action));
    return suggestion;
}

static bool refuse_action(const char *word, struct error *error)
{
    struct suggestion suggestion = suggest_action(word);
    if (!suggestion.closest && !strchr(word, '.'))
        return fail(error, ERROR_USAGE,
                    "unknown action '%s'; give a shell command as one quoted word, without the "
                    "options of 'rvm run', or %s",
                    word, suggestion_advice(&suggestion).text);
    return fail(error, ERROR_USAGE, "unknown action '%s'; %s", word,
                suggestion_advice(&suggestion).text);
}

/* How many words are rvm's own: as with env(1), a host command's options are not. */
static int count_own_words(int argc, char **argv)
{
    for (int i = 1; i + 1 < argc; i++) {
        if (!strcmp(argv[i], action_name(ACTION_PROCESS_EXEC)) && argv[i + 1][0] != '-')
            return i + 2;
    }
    return argc;
}

static bool names_container(const struct string_list *operands)
{
    enum action action;
    const char *suffix = strrchr(operands->items[0], '.');
    return (suffix && !strcmp(suffix, ".rvf")) ||
           (operands->count > 1 && !find_action(operands->items[0], &action) &&
            find_action(operands->items[1], &action));
}

static bool read_operands(const struct string_list *operands, struct run_options *options,
                          struct typed_request *typed, struct error *error)
{
    size_t next = 0;
    if (operands->count > 0 && names_container(operands))
        options->container = operands->items[next++];
    if (next == operands->count)
        return fail(error, ERROR_USAGE,
                    "name a request, such as fs.read /workspace/a; see 'rvm explain --help'");
    if (!find_action(operands->items[next], &typed->action))
        return refuse_action(operands->items[next], error);
    while (++next < operands->count)
        string_list_add(&typed->words, operands->items[next]);
    return true;
}

static void typed_request_release(struct typed_request *typed)
{
    string_list_release(&typed->words);
}

/* The steps of a launch that make its gate. */
static bool rehearse(struct partition *partition, struct rehearsal *rehearsal, struct error *error)
{
    const struct run_options *options = partition->options;
    struct plan *plan = &partition->plan;
    if (!options->container) {
        plan->agent.image.identity = options->identity;
        for (enum capability_class class = 0; class < CLASS_COUNT; class ++)
            plan->agent.manifest.classes.has[class] = true;
    }
    return (!options->container || plan_verify(plan, options, error)) &&
           plan_grants(plan, options, error) && plan_policy(plan, options, error) &&
           channel_rehearse(partition, rehearsal, error);
}

static int explain(const struct run_options *options, const struct typed_request *typed)
{
    AUTO_PARTITION struct partition partition = {
        .options = options, .loop.epoll = -1, .signals.fd = -1};
    AUTO_REHEARSAL struct rehearsal rehearsal = {0};
    AUTO_SUPPOSITION struct supposition supposition = {0};
    struct error error;
    if (!rehearse(&partition, &rehearsal, &error) ||
        !supposition_make(&supposition, &rehearsal.asker, typed, &error))
        return policy_give_up(&error, options->json);
    AUTO_JSON cJSON *answer = explain_answer(&partition.gate, &supposition);
    if (options->json)
        cli_print_json(answer);
    else
        explain_print(answer);
    return json_string_is(answer, "decision", verdict_name(VERDICT_ALLOW)) ? 0 : 1;
}

static int explain_request(int argc, char **argv)
{
    AUTO(typed_request_release) struct typed_request typed = {0};
    const struct command command = {
        .help = help,
        .options =
            {
                {"ip", .value = &typed.ip},
                {"service", .value = &typed.service},
                {"method", .value = &typed.method},
                {"path", .value = &typed.path},
                {"model", .value = &typed.model},
            },
        .max_operands = SIZE_MAX,
    };
    AUTO_SETTINGS struct settings flags = {0};
    AUTO_RUN_OPTIONS struct run_options options = {0};
    AUTO_INVOCATION struct invocation invocation = {0};
    struct error error;
    int own = count_own_words(argc, argv);
    bool understood = run_flags_parse(&command, own, argv, &invocation, &flags, &error);
    if (invocation.wants_help)
        return 0;
    if (!understood || !read_operands(&invocation.operands, &options, &typed, &error) ||
        !options_resolve(&options, &flags, &error))
        return policy_give_up(&error, invocation.json);
    for (int i = own; i < argc; i++)
        string_list_add(&typed.words, argv[i]);
    return explain(&options, &typed);
}

/* A lone container or action, even a misspelt one, is a request that lacks its other words. */
static bool is_command(const struct string_list *operands)
{
    const char *word = operands->items[0];
    struct suggestion suggestion = suggest_action(word);
    return strpbrk(word, " \t\n") ||
           !(names_container(operands) || (suggestion.closest && strchr(word, '.')));
}

int verb_explain(int argc, char **argv)
{
    struct typed_command typed = {0};
    const struct command command = {
        .help = help,
        .options = {{"cwd", .value = &typed.folder}, {"agent", .value = &typed.agent}},
        .min_operands = 1,
        .max_operands = 1,
    };
    AUTO_INVOCATION struct invocation invocation = {0};
    struct error error;
    bool understood =
        command_parse(&command, count_own_words(argc, argv), argv, &invocation, &error);
    if (invocation.wants_help)
        return 0;
    if (!understood || !is_command(&invocation.operands))
        return explain_request(argc, argv);
    typed.text = invocation.operands.items[0];
    return explain_command(&typed, invocation.json);
}
