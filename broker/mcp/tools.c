/* Listing and calling tools: the two things that a client can have a server do. */
#include "broker/mcp/methods.h"

#define MAX_TOOL_NAME 128
#define MAX_TOOLS_ON_A_PAGE 4096

static const char *tool_name(const cJSON *object)
{
    const char *name = json_get_string(object, "name");
    return name && name[0] && strlen(name) <= MAX_TOOL_NAME ? name : NULL;
}

static bool is_given(const cJSON *json)
{
    return json && !cJSON_IsNull(json);
}

/* Puts the operation to the gate, and if it is allowed sends `*params`, which it then takes. */
static bool judge_and_send(struct conversation *conversation, const struct method *method,
                           const struct rpc_message *message, const struct operation *operation,
                           cJSON **params)
{
    if (conversation->phase != PHASE_READY)
        return method_reject(conversation, message->id, RPC_INVALID_REQUEST,
                             "there is no session: connect, and send initialize first");
    uint64_t seq;
    int status = judge(conversation->broker, operation, &seq);
    if (status == 0)
        pending_send(conversation, method, message, TAKE(*params), seq);
    else if (status != JUDGE_HELD)
        refusal_tell(conversation, method, message->id);
    return status != JUDGE_HELD;
}

/* A cursor of the client's own making would carry words to the server that no rule has seen. */
static bool was_issued(const struct conversation *conversation, const cJSON *cursor)
{
    if (!cJSON_IsString(cursor))
        return false;
    struct digest digest = digest_of(span_of_string(cursor->valuestring));
    for (size_t i = 0; i < size_min(conversation->cursor_count, MCP_MAX_CURSORS); i++) {
        if (digest_equal(&digest, &conversation->cursors[i]))
            return true;
    }
    return false;
}

bool serve_list(struct conversation *conversation, const struct method *method,
                const struct rpc_message *message)
{
    AUTO_JSON cJSON *params = json_new_object();
    const cJSON *cursor = json_get(message->params, "cursor");
    if (is_given(cursor) && !was_issued(conversation, cursor))
        return method_reject(conversation, message->id, RPC_INVALID_PARAMS,
                             "the server did not give this cursor; list from the start");
    if (is_given(cursor))
        json_add(params, "cursor", rpc_copy(cursor));

    struct request request = conversation_request(conversation);
    AUTO_JSON cJSON *details = json_new_object();
    json_add_string(details, "server", conversation->server->name);
    struct operation operation = {
        .name = "list", .requests = &request, .count = 1, .details = details};
    return judge_and_send(conversation, method, message, &operation, &params);
}

/* A quota that is used up hides nothing: it may be refilled. */
static bool could_be_allowed(const struct conversation *conversation, const cJSON *tool)
{
    const char *name = tool_name(tool);
    if (!name)
        return false;
    struct request request = conversation_request(conversation);
    request.tool.name = span_of_string(name);
    request.tool.openness = TOOL_ANY_ARGUMENTS;
    struct operation operation = {.name = "list", .requests = &request, .count = 1};
    enum check check = judge_ask(conversation->broker, &operation).check;
    return check == CHECK_NONE || check == CHECK_QUOTA;
}

bool vet_list(struct conversation *conversation, cJSON *result)
{
    method_keep_only(result, (const char *const[]){"tools", "nextCursor", NULL});
    cJSON *tools = (cJSON *)json_get(result, "tools");
    if (!cJSON_IsArray(tools) || cJSON_GetArraySize(tools) > MAX_TOOLS_ON_A_PAGE)
        return false;
    cJSON *next;
    for (cJSON *tool = tools->child; tool; tool = next) {
        next = tool->next;
        if (!could_be_allowed(conversation, tool))
            cJSON_Delete(cJSON_DetachItemViaPointer(tools, tool));
    }
    const cJSON *cursor = json_get(result, "nextCursor");
    if (cJSON_IsString(cursor) && !was_issued(conversation, cursor))
        conversation->cursors[conversation->cursor_count++ % MCP_MAX_CURSORS] =
            digest_of(span_of_string(cursor->valuestring));
    return true;
}

bool serve_call(struct conversation *conversation, const struct method *method,
                const struct rpc_message *message)
{
    const char *name = tool_name(message->params);
    const cJSON *given = json_get(message->params, "arguments");
    if (!name || (is_given(given) && !cJSON_IsObject(given)))
        return method_reject(conversation, message->id, RPC_INVALID_PARAMS,
                             "expected a tool's name, and its arguments as an object");

    /* What is judged is the very tree that is sent. */
    AUTO_JSON cJSON *params = json_new_object();
    json_add_string(params, "name", name);
    const cJSON *arguments =
        json_add(params, "arguments", json_copy_object(is_given(given) ? given : NULL));
    struct request request = conversation_request(conversation);
    request.tool.name = span_of_string(name);
    request.tool.arguments = arguments;
    request.tool.openness = TOOL_EXACT;

    AUTO_BUFFER struct buffer text = {0};
    json_put_normal(&text, arguments);
    AUTO_JSON cJSON *details = json_new_object();
    json_add_string(details, "server", conversation->server->name);
    witness_add_salted(details, "arguments", buffer_span(&text));

    /* As text, since an approval's own JSON would round numbers and reorder members. */
    buffer_truncate(&text, 0);
    json_put_compact(&text, arguments);
    AUTO_JSON cJSON *particulars = json_new_object();
    json_add_string(particulars, "arguments", buffer_string(&text));

    struct operation operation = {
        .name = "call",
        .requests = &request,
        .count = 1,
        .details = details,
        .particulars = particulars,
        .asker = conversation->connection,
    };
    return judge_and_send(conversation, method, message, &operation, &params);
}
