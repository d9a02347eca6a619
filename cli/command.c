#include "cli/command.h"

#include "support/progress.h"

static const char *const error_codes[] = {
    [ERROR_USAGE] = "FORGE_E_USAGE",
    [ERROR_INVALID_RVF] = "FORGE_E_INVALID_RVF",
    [ERROR_UNSIGNED] = "FORGE_E_UNSIGNED_SEGMENT",
    [ERROR_TARGET] = "FORGE_E_UNSUPPORTED_TARGET",
    [ERROR_MANIFEST] = "FORGE_E_MANIFEST",
    [ERROR_NETWORK] = "FORGE_E_NETWORK",
    [ERROR_VERIFICATION] = "FORGE_E_VERIFY_FAILED",
    [ERROR_IO] = "FORGE_E_IO",
    [ERROR_NOT_FOUND] = "FORGE_E_NOT_FOUND",
    [ERROR_CONFIG] = "FORGE_E_CONFIG",
    [ERROR_TOOLCHAIN] = "FORGE_E_TOOLCHAIN",
    [ERROR_POLICY] = "FORGE_E_POLICY",
    [ERROR_KEY] = "FORGE_E_KEY",
    [ERROR_REGISTRY] = "FORGE_E_REGISTRY",
    [ERROR_LINEAGE] = "FORGE_E_LINEAGE",
    [ERROR_INTERNAL] = "FORGE_E_INTERNAL",
};

void invocation_release(struct invocation *invocation)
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
    }
    if (!error || invocation->reports_anyway) {
        json_add(invocation->data, "warnings", TAKE(invocation->warnings));
        json_add(envelope, "data", TAKE(invocation->data));
    }
    cli_print_json(envelope);
}

static void report_text(const struct invocation *invocation, const struct error *error)
{
    const cJSON *warning;
    cJSON_ArrayForEach (warning, invocation->warnings) {
        if (!error || invocation->reports_anyway)
            cli_line(stderr, "rvm: warning: %s", warning->valuestring);
    }
    if (error) {
        fflush(stdout);
        cli_complain(error);
    }
}

void command_add_option(struct command *command, struct command_option option)
{
    size_t count = 0;
    while (count < COMMAND_MAX_OPTIONS && command->options[count].name)
        count++;
    INVARIANT(count < COMMAND_MAX_OPTIONS);
    command->options[count] = option;
}

int command_main(const struct command *command, void *settings, int argc, char **argv)
{
    AUTO_INVOCATION struct invocation invocation = {0};
    invocation.data = json_new_object();
    invocation.warnings = json_new_array();
    struct command framed = *command;
    command_add_option(&framed, (struct command_option){"quiet", .flag = &invocation.quiet});
    struct error error = {0};
    bool ok = command_parse(&framed, argc, argv, &invocation, &error);
    if (invocation.wants_help) {
        puts("  --json                print the result as one JSON object\n"
             "  --quiet               print only warnings and errors");
        return 0;
    }
    if (!invocation.quiet)
        progress_enable();
    ok = ok && command->run(&invocation, settings, &error);
    if (invocation.json)
        report_json(argv[0], &invocation, ok ? NULL : &error);
    else
        report_text(&invocation, ok ? NULL : &error);
    return ok ? 0 : (int)error.kind;
}

int command_main_plain(const struct command *command, void *settings, int argc, char **argv)
{
    AUTO_INVOCATION struct invocation invocation = {0};
    struct error error;
    bool understood = command_parse(command, argc, argv, &invocation, &error);
    if (invocation.wants_help || (understood && command->run(&invocation, settings, &error)))
        return 0;
    cli_complain(&error);
    return (int)error.kind;
}
