#include "cli/command.h"

#include <string.h>

enum {
    OPTION_HELP = 'h',
    OPTION_JSON = 'j',
    OPTION_QUIET = 'q',
    OPTION_FIRST_OWN = 256,
    COMMON_OPTIONS = 3,
};

static const char *const error_codes[] = {
    [ERROR_USAGE] = "FORGE_E_USAGE",
    [ERROR_INVALID_RVF] = "FORGE_E_INVALID_RVF",
    [ERROR_UNSIGNED] = "FORGE_E_UNSIGNED_SEGMENT",
    [ERROR_TARGET] = "FORGE_E_UNSUPPORTED_TARGET",
    [ERROR_MANIFEST] = "FORGE_E_MANIFEST",
    [ERROR_VERIFICATION] = "FORGE_E_VERIFY_FAILED",
    [ERROR_IO] = "FORGE_E_IO",
    [ERROR_NOT_FOUND] = "FORGE_E_NOT_FOUND",
    [ERROR_CONFIG] = "FORGE_E_CONFIG",
    [ERROR_TOOLCHAIN] = "FORGE_E_TOOLCHAIN",
    [ERROR_POLICY] = "FORGE_E_POLICY",
    [ERROR_KEY] = "FORGE_E_KEY",
    [ERROR_INTERNAL] = "FORGE_E_INTERNAL",
};

static void invocation_release(struct invocation *invocation)
{
    string_list_release(&invocation->operands);
    string_list_release(&invocation->trailing);
    json_release(&invocation->data);
    json_release(&invocation->warnings);
}

void command_say(const struct invocation *invocation, const char *format, ...)
{
    if (invocation->json || invocation->quiet)
        return;
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *line = string_format_list(format, arguments);
    va_end(arguments);
    cli_line(stdout, "%s", line);
}

static bool store(const struct command_option *option, struct error *error)
{
    if (option->value && *option->value)
        return fail(error, ERROR_USAGE, "--%s is given twice; give it once", option->name);
    if (option->flag)
        *option->flag = true;
    else if (option->value)
        *option->value = optarg;
    else
        string_list_add(option->values, optarg);
    return true;
}

/* Reads on past a mistake, so that a later --json or --help still counts. The first one is kept. */
static bool parse(const struct command *command, int argc, char **argv,
                  struct invocation *invocation, bool *wants_help, struct error *error)
{
    struct option options[COMMON_OPTIONS + COMMAND_MAX_OPTIONS + 1] = {
        {"help", no_argument, NULL, OPTION_HELP},
        {"json", no_argument, NULL, OPTION_JSON},
        {"quiet", no_argument, NULL, OPTION_QUIET},
    };
    for (int i = 0; i < COMMAND_MAX_OPTIONS && command->options[i].name; i++) {
        int argument = command->options[i].flag ? no_argument : required_argument;
        options[COMMON_OPTIONS + i] =
            (struct option){command->options[i].name, argument, NULL, OPTION_FIRST_OWN + i};
    }
    bool ok = true;
    struct error later;
    for (int word; (word = cli_next(argc, argv, options, ok ? error : &later)) != CLI_END;) {
        *wants_help |= word == OPTION_HELP;
        invocation->json |= word == OPTION_JSON;
        invocation->quiet |= word == OPTION_QUIET;
        if (word == CLI_OPERAND)
            string_list_add(&invocation->operands, optarg);
        ok = ok && word != CLI_BAD_OPTION &&
             (word < OPTION_FIRST_OWN || store(&command->options[word - OPTION_FIRST_OWN], error));
    }
    for (int i = optind; i < argc; i++)
        string_list_add(command->keeps_trailing ? &invocation->trailing : &invocation->operands,
                        argv[i]);
    return ok;
}

static bool check_operands(const struct command *command, const char *verb,
                           const struct string_list *operands, struct error *error)
{
    if (operands->count < command->min_operands)
        return fail(error, ERROR_USAGE, "an argument is missing; see 'rvm %s --help'", verb);
    if (operands->count > command->max_operands)
        return fail(error, ERROR_USAGE, "unexpected argument '%s'; see 'rvm %s --help'",
                    operands->items[command->max_operands], verb);
    return true;
}

static void report_json(const char *verb, struct invocation *invocation, const struct error *error)
{
    AUTO_JSON cJSON *envelope = json_new_object();
    json_add_bool(envelope, "ok", !error);
    json_add_string(envelope, "command", verb);
    json_add_integer(envelope, "exitCode", error ? error->kind : 0);
    if (error) {
        cJSON *details = json_add_object(envelope, "error");
        json_add_string(details, "code", error_codes[error->kind]);
        json_add_string(details, "message", error->text);
    } else {
        json_add(invocation->data, "warnings", TAKE(invocation->warnings));
        json_add(envelope, "data", TAKE(invocation->data));
    }
    cli_print_json(envelope);
}

static void report_text(const struct invocation *invocation, const struct error *error)
{
    if (error) {
        cli_complain(error);
        return;
    }
    const cJSON *warning;
    cJSON_ArrayForEach (warning, invocation->warnings)
        cli_line(stderr, "rvm: warning: %s", warning->valuestring);
}

int command_main(const struct command *command, void *settings, int argc, char **argv)
{
    AUTO(invocation_release) struct invocation invocation = {0};
    invocation.data = json_new_object();
    invocation.warnings = cJSON_CreateArray();
    struct error error = {0};
    bool wants_help = false;
    bool ok = parse(command, argc, argv, &invocation, &wants_help, &error);
    if (wants_help) {
        printf("%s"
               "  --json                print the result as one JSON object\n"
               "  --quiet               print only warnings and errors\n",
               command->help);
        return 0;
    }
    ok = ok && check_operands(command, argv[0], &invocation.operands, &error) &&
         command->run(&invocation, settings, &error);
    if (invocation.json)
        report_json(argv[0], &invocation, ok ? NULL : &error);
    else
        report_text(&invocation, ok ? NULL : &error);
    return ok ? 0 : (int)error.kind;
}
