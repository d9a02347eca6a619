#include "broker/mcp/mcp.h"

#include <stdlib.h>

#include "broker/mcp/conversation.h"
#include "policy/scope.h"
#include "support/suggest.h"

struct mcp {
    struct mcp_server *servers;
    size_t count;
};

static bool check_is_configured(const cJSON *entries, const char *name, struct error *error)
{
    if (json_get(entries, name))
        return true;
    struct suggestion suggestion = {.typed = span_of_string(name)};
    for (const cJSON *entry = entries ? entries->child : NULL; entry; entry = entry->next)
        suggestion_offer(&suggestion, entry->string);
    if (suggestion.closest)
        return fail(error, ERROR_CONFIG, "--grant mcp=%s: the config has no such server; %s", name,
                    suggestion_advice(&suggestion).text);
    return fail(error, ERROR_CONFIG,
                "--grant mcp=%s: no such server is configured; give --config a file with "
                "{\"mcp\": {\"%s\": {\"command\": [PROGRAM, ARG...]}}}",
                name, name);
}

static bool plan_entry(struct services *services, const cJSON *entry, struct error *error)
{
    struct span name = span_of_string(entry->string);
    cJSON *measured = NULL;
    if (grants_find(services->settings.grants, CLASS_MCP, name))
        measured = json_add_object(services_measured_group(services, "mcp"), entry->string);
    struct mcp_server *server = &services->mcp->servers[services->mcp->count++];
    return (scope_check_name(name, error) &&
            server_plan(server, services, entry, measured, error)) ||
           fail_within(error, "%s: mcp.%.100s", services->settings.config_path, entry->string);
}

bool mcp_plan(struct services *services, struct error *error)
{
    const struct grants *grants = services->settings.grants;
    const cJSON *entries = json_get(services->settings.config, "mcp");
    if (entries && !cJSON_IsObject(entries))
        return fail(error, ERROR_CONFIG, "%s: 'mcp' must be an object of servers, by name",
                    services->settings.config_path);
    for (size_t i = 0; i < grants->count; i++) {
        const struct grant *grant = &grants->items[i];
        if (grant->class == CLASS_MCP && !check_is_configured(entries, grant->scope, error))
            return false;
    }
    if (!entries)
        return true;

    services->mcp = memory_new(1, sizeof *services->mcp);
    services->mcp->servers =
        memory_new((size_t)cJSON_GetArraySize(entries), sizeof(struct mcp_server));
    for (const cJSON *entry = entries->child; entry; entry = entry->next) {
        if (!plan_entry(services, entry, error))
            return false;
    }
    return true;
}

void mcp_release(struct mcp **mcp)
{
    struct mcp *self = TAKE(*mcp);
    if (!self)
        return;
    for (size_t i = 0; i < self->count; i++)
        server_release(&self->servers[i]);
    free(self->servers);
    free(self);
}

static struct mcp_server *find_granted(const struct mcp *mcp, struct span name)
{
    for (size_t i = 0; mcp && i < mcp->count; i++) {
        if (mcp->servers[i].kind && span_is(name, mcp->servers[i].name))
            return &mcp->servers[i];
    }
    return NULL;
}

int mcp_accept(struct connection *connection, struct span body)
{
    struct broker *broker = connection->broker;
    struct mcp_server *server = NULL;
    for (const struct services *each = broker->services; each && !server; each = each->annex)
        server = find_granted(each->mcp, body);
    struct request request = mcp_request(connection, body);
    request.excluded = server ? REASON_ALLOWED : REASON_NOT_GRANTED;
    AUTO_JSON cJSON *details = json_new_object();
    witness_add_name(details, "server", body);
    struct operation operation = {
        .name = "start", .requests = &request, .count = 1, .details = details};
    struct decision decision = judge_ask(broker, &operation);
    if (decision.check == CHECK_CAPABILITY)
        return judge_settle(broker, &operation, &decision, NULL);
    connection->opened_under = request.capability;
    conversation_open(connection, server);
    return 0;
}

void mcp_foresee(const struct mcp *mcp, struct request *request)
{
    struct mcp_server *server = find_granted(mcp, request->tool.server);
    AUTO_JSON cJSON *details = json_new_object();
    request->excluded = server ? server_examine(server, details) : REASON_NOT_GRANTED;
}
