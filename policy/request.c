#include "policy/request.h"

struct span request_name(const struct request *request)
{
    switch (action_traits(request->action)->class) {
    case CLASS_FILESYSTEM:
        return request->file.path;
    case CLASS_NETWORK:
        return request->endpoint.text;
    case CLASS_PROCESS:
        return request->command.name;
    case CLASS_MODEL:
        return request->model.name;
    case CLASS_MCP:
        return request->tool.name;
    case CLASS_MESSAGING:
        return request->peer.name;
    default:
        return request->state.name;
    }
}

struct span request_scope(const struct request *request)
{
    return request->action == ACTION_MCP_CALL ? request->tool.server : request_name(request);
}
