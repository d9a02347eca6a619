#include "broker/operation.h"

#include "policy/holder.h"
#include "support/json.h"

static void add_unless_empty(cJSON *object, const char *name, struct span value)
{
    if (value.length)
        json_add_bytes(object, name, value);
}

/* A resolved address is left out: the approval comes before the name is looked up. */
static void describe_resource(cJSON *need, const struct request *request)
{
    const struct grant *grant = request->capability->grant;
    switch (grant->class) {
    case CLASS_FILESYSTEM: {
        /* The same guest path may be another file in the agent's next run. */
        AUTO_BUFFER struct buffer path = {0};
        grant_put_host_path(&path, grant, request->file.path);
        json_add_bytes(need, "host_path", buffer_span(&path));
        break;
    }
    case CLASS_NETWORK:
        add_unless_empty(need, "service", request->endpoint.service);
        add_unless_empty(need, "method", request->endpoint.method);
        add_unless_empty(need, "path", request->endpoint.path);
        break;
    case CLASS_PROCESS:
        json_add_string(need, "sha256", digest_hex(&request->command.sha256).text);
        break;
    case CLASS_MODEL:
        add_unless_empty(need, "method", request->model.method);
        add_unless_empty(need, "path", request->model.path);
        add_unless_empty(need, "model", request->model.model);
        break;
    case CLASS_MCP:
        json_add_bytes(need, "server", request->tool.server);
        break;
    case CLASS_MESSAGING:
        add_unless_empty(need, "peer_artifact", request->peer.artifact);
        add_unless_empty(need, "capability", request->peer.capability);
        break;
    default:
        break;
    }
}

cJSON *operation_describe(const struct operation *operation, const struct agent *agent)
{
    cJSON *request = json_new_object();
    json_add_string(request, "artifact", digest_name(&agent->identity).text);
    const struct holder *holder = operation->requests[0].capability->holder;
    if (holder)
        json_add_string(request, "holder", digest_name(&holder->agent.identity).text);
    json_add_string(request, "operation", operation->name);
    cJSON *needs = json_add_array(request, "needs");
    for (size_t i = 0; i < operation->count; i++) {
        cJSON *need = json_add_object(needs, NULL);
        json_add_string(need, "action", action_name(operation->requests[i].action));
        json_add_bytes(need, "resource", request_name(&operation->requests[i]));
        describe_resource(need, &operation->requests[i]);
    }
    add_unless_empty(request, "source", operation->source);
    add_unless_empty(request, "target", operation->target);
    if (operation->particulars) {
        /* Only integers have a canonical form here, so anything else is bound as its text. */
        AUTO_BUFFER struct buffer text = {0};
        if (json_put_canonical(&text, operation->particulars)) {
            json_add(request, "particulars", json_copy_object(operation->particulars));
        } else {
            buffer_truncate(&text, 0);
            json_put_readable(&text, operation->particulars);
            json_add_string(request, "particulars", buffer_string(&text));
        }
    }
    return request;
}
