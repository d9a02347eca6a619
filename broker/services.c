#include "broker/services.h"

#include "broker/http/http.h"
#include "broker/mcp/mcp.h"
#include "broker/network/network.h"
#include "broker/peers/peers.h"
#include "broker/process/child.h"
#include "broker/process/jailer.h"
#include "broker/process/process.h"
#include "broker/state.h"

bool services_plan(struct services *services, const struct service_settings *settings,
                   struct error *error)
{
    services->settings = *settings;
    services->needs.measured = json_new_object();
    return network_plan(services, error) && http_plan(services, error) &&
           process_plan(services, error) && mcp_plan(services, error) &&
           peers_plan(services, error);
}

static cJSON *group_in(cJSON *measured, const char *name)
{
    return (cJSON *)json_get(measured, name) ?: json_add_object(measured, name);
}

cJSON *services_measured_group(struct services *services, const char *name)
{
    return group_in(services->needs.measured, name);
}

bool services_start(struct broker *broker, struct error *error)
{
    peers_start(broker);
    return http_start(broker->services, error);
}

/* Copies each entry of `from` that `known` lacks, and says whether there was any. */
static bool copy_news(cJSON *to, const cJSON *from, const cJSON *known)
{
    static const char *const groups[] = {"models", "services", "commands", "mcp"};
    bool found = false;
    for (size_t i = 0; i < COUNT_OF(groups); i++) {
        const cJSON *entry;
        const cJSON *entries = json_get(from, groups[i]);
        cJSON_ArrayForEach (entry, entries) {
            if (json_get(json_get(known, groups[i]), entry->string))
                continue;
            json_add(group_in(to, groups[i]), entry->string, json_copy_object(entry));
            found = true;
        }
    }
    return found;
}

bool services_annex(struct services *services, struct services *fresh, cJSON *news,
                    struct error *error)
{
    cJSON *measured = services->needs.measured;
    if (!copy_news(news, fresh->needs.measured, measured))
        return true;
    if (!http_start(fresh, error))
        return false;
    copy_news(measured, news, measured);
    if (fresh->jailer && !services->jailer)
        json_add_string(news, "keeper", json_get_string(fresh->needs.measured, "keeper"));
    jailer_merge(&services->jailer, &fresh->jailer);
    fresh->settings.grants = services->settings.grants;
    string_list_add_all(&services->needs.environment, &fresh->needs.environment);
    string_list_add_all(&services->needs.secret_files, &fresh->needs.secret_files);
    string_list_add_all(&services->needs.fixed_files, &fresh->needs.fixed_files);

    struct services **last = &services->annex;
    while (*last)
        last = &(*last)->annex;
    *last = memory_new(1, sizeof **last);
    **last = TAKE(*fresh);
    return true;
}

void services_stop(struct broker *broker)
{
    peers_stop(broker);
    if (broker->services->network)
        partings_release(&broker->services->network->partings);
    for (const struct services *each = broker->services; each; each = each->annex)
        http_stop(each);
    children_await(broker);
}

void services_release(struct services *services)
{
    if (services->annex)
        services_release(services->annex);
    memory_release(&services->annex);
    peers_release(&services->peers);
    mcp_release(&services->mcp);
    process_release(&services->commands);
    http_release(&services->http);
    network_release(&services->network);
    jailer_release(&services->jailer);
    json_release(&services->needs.measured);
    string_list_release(&services->needs.environment);
    string_list_release(&services->needs.secret_files);
    string_list_release(&services->needs.fixed_files);
}
