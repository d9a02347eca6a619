#include "broker/mcp/server.h"

#include "broker/entry.h"
#include "broker/http/upstream.h"
#include "broker/process/program.h"
#include "support/clock.h"

#define MINUTE (60 * SECOND)
#define DEFAULT_TIMEOUT (5 * MINUTE)
#define DEFAULT_START_TIMEOUT MINUTE
#define COMMON_KEYS "type", "timeout_seconds", "start_timeout_seconds"

/* Leaves `timeout` as it is if the entry lacks `key`. */
static bool read_timeout(const cJSON *entry, const char *key, uint64_t *timeout,
                         struct error *error)
{
    const cJSON *seconds = json_get(entry, key);
    return !seconds || entry_parse_timeout(seconds, timeout) ||
           fail(error, ERROR_CONFIG, "'%s' must be " ENTRY_TIMEOUT_FORM, key);
}

/* MCP clients' own configs name the transport, so an entry that was copied from one may. */
static bool check_type(const cJSON *entry, bool has_url, struct error *error)
{
    bool fits = has_url ? json_string_is(entry, "type", "http") ||
                              json_string_is(entry, "type", "streamable-http")
                        : json_string_is(entry, "type", "stdio");
    return fits || !json_get(entry, "type") ||
           fail(error, ERROR_CONFIG,
                "'type' must be \"stdio\" for a command, or \"http\" (Streamable HTTP) for a url");
}

static bool read_arguments(struct string_list *arguments, const cJSON *entry, struct error *error)
{
    const cJSON *command = json_get(entry, "command");
    const cJSON *args = json_get(entry, "args");
    if (cJSON_IsString(command))
        string_list_add(arguments, command->valuestring);
    if ((!cJSON_IsString(command) && !string_list_from_json(arguments, command)) ||
        arguments->count == 0 || !arguments->items[0][0])
        return fail(error, ERROR_CONFIG,
                    "'command' must be a program, or a list of a program and its arguments");
    return !args || string_list_from_json(arguments, args) ||
           fail(error, ERROR_CONFIG, "'args' must be a list of strings");
}

/* Arguments may hold a secret, so only their digest is published. */
static void measure_arguments(cJSON *measured, const struct string_list *arguments)
{
    AUTO_JSON cJSON *holder = json_new_object();
    string_list_to_json(holder, "command", arguments);
    AUTO_BUFFER struct buffer text = {0};
    json_put_normal(&text, holder->child);
    struct digest digest = digest_of(buffer_span(&text));
    json_add_string(measured, "command", digest_name(&digest).text);
}

static bool plan_program(struct mcp_server *server, struct services *services, const cJSON *entry,
                         cJSON *measured, struct error *error)
{
    static const char *const own_keys[] = {"command", "args", COMMON_KEYS, NULL};
    AUTO_PROGRAM_SETTINGS struct program_settings settings = {0};
    if (!program_settings_for_server(&settings, entry, own_keys, error) ||
        !read_arguments(&server->arguments, entry, error))
        return false;
    if (!measured)
        return true;
    AUTO_FREE char *label = string_format("the MCP server %s", server->name);
    server->program = program_plan(services, label, server->arguments.items[0], &settings, error);
    if (!server->program)
        return false;
    program_describe(server->program, measured);
    measure_arguments(measured, &server->arguments);
    server->kind = &link_stdio;
    return true;
}

static bool plan_url(struct mcp_server *server, struct services *services, const cJSON *entry,
                     cJSON *measured, struct error *error)
{
    static const char *const keys[] = {UPSTREAM_KEYS, COMMON_KEYS, NULL};
    if (!entry_check_keys(entry, keys, error))
        return false;
    server->upstream = upstream_plan(services, entry, measured, error);
    server->kind = measured ? &link_http : NULL;
    return server->upstream != NULL;
}

bool server_plan(struct mcp_server *server, struct services *services, const cJSON *entry,
                 cJSON *measured, struct error *error)
{
    server->name = entry->string;
    server->timeout = DEFAULT_TIMEOUT;
    server->start_timeout = DEFAULT_START_TIMEOUT;
    bool has_url = json_get(entry, "url");
    if (has_url == (json_get(entry, "command") != NULL))
        return fail(error, ERROR_CONFIG, "expected an object with either 'command' or 'url'");
    if (!check_type(entry, has_url, error) ||
        !read_timeout(entry, "timeout_seconds", &server->timeout, error) ||
        !read_timeout(entry, "start_timeout_seconds", &server->start_timeout, error))
        return false;
    return has_url ? plan_url(server, services, entry, measured, error)
                   : plan_program(server, services, entry, measured, error);
}

void server_release(struct mcp_server *server)
{
    string_list_release(&server->arguments);
    upstream_release(&server->upstream);
}

enum reason server_examine(struct mcp_server *server, cJSON *details)
{
    struct program *program = server->program;
    if (!program)
        return REASON_ALLOWED;
    json_add_string(details, "sha256", digest_hex(&program->executable.sha256).text);
    bool is_intact = executable_check(&program->executable) != EXECUTABLE_CHANGED;
    return is_intact && program_matches_pin(program) ? REASON_ALLOWED : REASON_DIGEST_MISMATCH;
}

bool server_has_room(const struct mcp_server *server, struct error *error)
{
    if (server->sessions == SERVER_MAX_SESSIONS)
        return fail(error, ERROR_POLICY, "this server has %d sessions already; close one first",
                    SERVER_MAX_SESSIONS);
    return server->starts < SERVER_MAX_STARTS || clock_monotonic() >= server->minute_end ||
           fail(error, ERROR_POLICY,
                "this server was started %d times within a minute; wait, and keep a session open",
                SERVER_MAX_STARTS);
}

void server_enter(struct mcp_server *server)
{
    uint64_t now = clock_monotonic();
    if (now >= server->minute_end) {
        server->minute_end = now + MINUTE;
        server->starts = 0;
    }
    server->starts++;
    server->sessions++;
}

void server_leave(struct mcp_server *server)
{
    server->sessions--;
}

void server_complain(const struct broker *broker, const struct mcp_server *server, const char *text)
{
    AUTO_FREE char *line = string_format("MCP server %s: %s", server->name, text);
    if (broker->events.trouble)
        broker->events.trouble(broker->owner, line);
}
