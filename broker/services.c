#include "broker/services.h"

#include "broker/http/http.h"
#include "broker/mcp/mcp.h"
#include "broker/network/network.h"
#include "broker/peers/peers.h"
#include "broker/process/child.h"
#include "broker/process/jailer.h"
#include "broker/process/process.h"

bool services_plan(struct services *services, const struct service_settings *settings,
                   struct error *error)
{
    services->settings = *settings;
    services->needs.measured = json_new_object();
    return network_plan(services, error) && http_plan(services, error) &&
           process_plan(services, error) && mcp_plan(services, error) &&
           peers_plan(services, error);
}

bool services_start(struct broker *broker, struct error *error)
{
    peers_start(broker);
    return http_start(broker, error);
}

void services_stop(struct broker *broker)
{
    peers_stop(broker);
    http_stop(broker);
    children_await(broker);
}

void services_release(struct services *services)
{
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
