/* `initialize`, which starts or reaches the server, and what the two sides then agree on. */
#include "broker/mcp/methods.h"

/* Newest first. A later one might give a meaning to something that passes unread. */
static const char *const versions[] = {"2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"};

static const char *known_version(const cJSON *object)
{
    for (size_t i = 0; i < COUNT_OF(versions); i++) {
        if (json_string_is(object, "protocolVersion", versions[i]))
            return versions[i];
    }
    return NULL;
}

/* No capability is offered: with `roots`, for one, a client chooses the server's folders. */
static cJSON *own_params(const cJSON *clients)
{
    cJSON *params = json_new_object();
    json_add_string(params, "protocolVersion", known_version(clients) ?: versions[0]);
    json_add_object(params, "capabilities");
    cJSON *info = json_add_object(params, "clientInfo");
    json_add_string(info, "name", "rvm");
    json_add_string(info, "version", RVM_VERSION);
    return params;
}

static int judge_start(struct conversation *conversation)
{
    struct mcp_server *server = conversation->server;
    struct request request = conversation_request(conversation);
    AUTO_JSON cJSON *details = json_new_object();
    json_add_string(details, "server", server->name);
    request.excluded = server_examine(server, details);
    struct operation operation = {
        .name = "start", .requests = &request, .count = 1, .details = details};
    return judge(conversation->broker, &operation, &conversation->start_seq);
}

bool serve_initialize(struct conversation *conversation, const struct method *method,
                      const struct rpc_message *message)
{
    struct error error;
    if (conversation->phase != PHASE_NEW)
        return method_reject(conversation, message->id, RPC_INVALID_REQUEST,
                             "this session was initialized already");
    if (!server_has_room(conversation->server, &error))
        return method_reject(conversation, message->id, RPC_INTERNAL_ERROR, error.text);
    if (judge_start(conversation) != 0) {
        conversation->start_seq = 0;
        refusal_tell(conversation, method, message->id);
        return true;
    }

    conversation_enter(conversation);
    conversation->link = conversation->server->kind->open(conversation, &error);
    pending_send(conversation, method, message, own_params(message->params), 0);
    if (!conversation->link)
        conversation_end(conversation, ENDING_NOT_STARTED, &error);
    return true;
}

bool vet_initialize(struct conversation *conversation, cJSON *result)
{
    conversation->version = known_version(result);
    cJSON *capabilities = (cJSON *)json_get(result, "capabilities");
    if (!conversation->version || !cJSON_IsObject(capabilities))
        return false;
    method_keep_only(result, (const char *const[]){"protocolVersion", "capabilities", "serverInfo",
                                                   "instructions", NULL});
    method_keep_only(capabilities, (const char *const[]){"tools", NULL});
    conversation->phase = PHASE_READY;
    return true;
}
