#include "broker/process/process.h"

#include <errno.h>
#include <stdlib.h>

#include "broker/process/jailer.h"
#include "broker/process/permit.h"
#include "broker/process/run.h"
#include "broker/state.h"
#include "policy/scope.h"
#include "support/clock.h"

/* With those that are still being killed, for a guest that hangs up as fast as it can. */
#define MAX_CHILDREN (4 * PROCESS_MAX_CONNECTIONS)

struct commands {
    struct {
        const char *name;
        struct program *program;
    } items[GRANT_MAX_COUNT];
    size_t count;
};

/* A slip in an entry is reported even by a run that does not grant it. */
static bool check_config(const struct service_settings *settings, struct error *error)
{
    const cJSON *entries = json_get(settings->config, "commands");
    if (entries && !cJSON_IsObject(entries))
        return fail(error, ERROR_CONFIG, "%s: 'commands' must be an object of names and settings",
                    settings->config_path);
    for (const cJSON *entry = entries ? entries->child : NULL; entry; entry = entry->next) {
        AUTO_PROGRAM_SETTINGS struct program_settings unused = {0};
        if (!scope_check_name(span_of_string(entry->string), error) ||
            !program_settings_for_command(&unused, entry, error))
            return fail_within(error, "%s: commands.%s", settings->config_path, entry->string);
    }
    return true;
}

static bool plan_command(struct services *services, const char *name, cJSON *measured,
                         struct error *error)
{
    const cJSON *entry = json_get(json_get(services->settings.config, "commands"), name);
    AUTO_PROGRAM_SETTINGS struct program_settings settings = {0};
    if (!program_settings_for_command(&settings, entry, error))
        return false;
    AUTO_FREE char *label = string_format("the command %s", name);
    struct program *program =
        program_plan(services, label, settings.path ?: name, &settings, error);
    if (!program)
        return false;
    cJSON *description = json_add_object(measured, name);
    struct commands *commands = services->commands;
    commands->items[commands->count].name = description->string;
    commands->items[commands->count++].program = program;

    program_describe(program, description);
    string_list_to_json(description, "guest_env", &program->settings.guest_env);
    json_add_u64(description, "timeout_ms", program->settings.timeout / MILLISECOND);
    return true;
}

bool process_plan(struct services *services, struct error *error)
{
    if (!check_config(&services->settings, error))
        return false;
    const struct grants *grants = services->settings.grants;
    cJSON *measured = NULL;
    for (size_t i = 0; i < grants->count; i++) {
        if (grants->items[i].class != CLASS_PROCESS)
            continue;
        if (!measured) {
            services->commands = memory_new(1, sizeof *services->commands);
            measured = json_add_object(services->needs.measured, "commands");
        }
        if (!plan_command(services, grants->items[i].scope, measured, error))
            return false;
    }
    return true;
}

void process_release(struct commands **commands)
{
    memory_release(commands);
}

static struct program *find_program(const struct services *services, struct span name)
{
    const struct commands *commands = services->commands;
    for (size_t i = 0; commands && i < commands->count; i++) {
        if (span_is(name, commands->items[i].name))
            return commands->items[i].program;
    }
    return services->annex ? find_program(services->annex, name) : NULL;
}

static bool has_room(const struct broker *broker)
{
    size_t count = 0;
    for (const struct connection *each = broker->connections; each; each = each->next)
        count += each->service == &run_service;
    const struct jailer *jailer = broker->services->jailer;
    return count < PROCESS_MAX_CONNECTIONS && (!jailer || jailer->child_count < MAX_CHILDREN);
}

/* A name that is not granted is heard out too, so that its refusal is a result like any other. */
int process_accept(struct connection *connection, struct span body)
{
    if (!has_room(connection->broker))
        return EAGAIN;
    run_open(connection, body, find_program(connection->broker->services, body));
    return 0;
}

void process_foresee(const struct connection *asker, struct request *request)
{
    struct span name = request->command.name;
    AUTO(exec_request_release) struct exec_request exec;
    exec_request_open(&exec, name, find_program(asker->broker->services, name));
    AUTO(permit_release) struct permit permit = {.folder = -1};
    permit_complete(&permit, asker, &exec, true, request);
}
