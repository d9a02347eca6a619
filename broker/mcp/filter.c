/* Which messages pass between an MCP client and its server. */
#include "broker/mcp/methods.h"
#include "support/text.h"

/* Each message that answers no request counts as this many bytes more than it has. */
#define CHATTER_OVERHEAD 4000

static method_serve answer_client_ping, cancel, answer_server_ping, pass_progress, pass_change;

/*
 * All that the client may send. Each request that reaches the server is first put to the gate, as
 * mcp.call. Any other request gets an error, and any other notification is dropped.
 */
static const struct method from_client[] = {
    {"initialize", RPC_REQUEST, .serve = serve_initialize, .vet = vet_initialize},
    {"tools/list", RPC_REQUEST, .serve = serve_list, .vet = vet_list},
    {"tools/call", RPC_REQUEST, .serve = serve_call, .model_reads_result = true},
    {"ping", RPC_REQUEST, .serve = answer_client_ping},
    {"notifications/cancelled", RPC_NOTIFICATION, .serve = cancel},
    {0},
};

/* All that the server may send, but for its responses. The same goes for any other. */
static const struct method from_server[] = {
    {"ping", RPC_REQUEST, .serve = answer_server_ping},
    {"notifications/progress", RPC_NOTIFICATION, .serve = pass_progress},
    {"notifications/tools/list_changed", RPC_NOTIFICATION, .serve = pass_change},
    {0},
};

static const char not_passed[] = "rvm passes only MCP's tools, and not this method";

static const struct method *find(const struct method *table, const struct rpc_message *message)
{
    for (; table->name; table++) {
        if (table->kind == message->kind && strcmp(table->name, message->method) == 0)
            return table;
    }
    return NULL;
}

bool method_reject(struct conversation *conversation, const cJSON *id, enum rpc_code code,
                   const char *text)
{
    conversation_tell_client(conversation, rpc_new_error(id, code, text, NULL));
    return true;
}

void method_keep_only(cJSON *object, const char *const *names)
{
    cJSON *next;
    for (cJSON *member = object->child; member; member = next) {
        next = member->next;
        const char *const *name = names;
        while (*name && strcmp(*name, member->string) != 0)
            name++;
        if (!*name)
            cJSON_Delete(cJSON_DetachItemViaPointer(object, member));
    }
}

static bool answer_client_ping(struct conversation *conversation, const struct method *method,
                               const struct rpc_message *message)
{
    (void)method;
    conversation_tell_client(conversation,
                             rpc_new_response(message->id, "result", json_new_object()));
    return true;
}

static bool answer_server_ping(struct conversation *conversation, const struct method *method,
                               const struct rpc_message *message)
{
    (void)method;
    conversation_tell_server(conversation,
                             rpc_new_response(message->id, "result", json_new_object()), 0);
    return true;
}

static bool cancel(struct conversation *conversation, const struct method *method,
                   const struct rpc_message *message)
{
    (void)method;
    const cJSON *id = json_get(message->params, "requestId");
    struct pending *pending = rpc_is_id(id) ? pending_find_id(conversation, id) : NULL;
    if (pending)
        pending_withdraw(conversation, pending, ENDING_CANCELLED);
    return true;
}

static struct pending *find_numbered(struct conversation *conversation, const cJSON *object,
                                     const char *member)
{
    uint64_t number;
    return json_get_u64(object, member, &number) ? pending_find(conversation, number) : NULL;
}

static bool pass_progress(struct conversation *conversation, const struct method *method,
                          const struct rpc_message *message)
{
    struct pending *pending = find_numbered(conversation, message->params, "progressToken");
    if (!pending || !pending->progress_token)
        return true;
    cJSON *params = json_copy_object(message->params);
    method_keep_only(params, (const char *const[]){"progress", "total", "message", NULL});
    json_add(params, "progressToken", rpc_copy(pending->progress_token));
    conversation_tell_client(conversation, rpc_new_call(method->name, params));
    return true;
}

static bool pass_change(struct conversation *conversation, const struct method *method,
                        const struct rpc_message *message)
{
    (void)message;
    if (conversation->phase == PHASE_READY)
        conversation_tell_client(conversation, rpc_new_call(method->name, json_new_object()));
    return true;
}

bool filter_from_client(struct conversation *conversation, struct span text)
{
    AUTO_RPC_MESSAGE struct rpc_message message = {0};
    struct error error;
    if (text_trim(text).length == 0)
        return true;
    if (!rpc_parse(text, &message, &error))
        return method_reject(conversation, NULL, RPC_PARSE_ERROR, error.text);
    if (message.kind == RPC_INVALID)
        return method_reject(conversation, message.id, RPC_INVALID_REQUEST,
                             "expected one JSON-RPC 2.0 message on each line, and no batch");

    const struct method *method = find(from_client, &message);
    if (message.kind != RPC_REQUEST)
        return !method || method->serve(conversation, method, &message);
    /* With that id, the error would pass for the answer to the first request. */
    if (pending_find_id(conversation, message.id))
        return method_reject(conversation, NULL, RPC_INVALID_REQUEST,
                             "this id is that of a request that has not been answered");
    if (message.mended)
        return method_reject(conversation, message.id, RPC_INVALID_PARAMS,
                             "a string holds \\u0000 or half of a surrogate pair");
    if (!method)
        return method_reject(conversation, message.id, RPC_METHOD_NOT_FOUND, not_passed);
    return method->serve(conversation, method, &message);
}

static bool claims_to_be_message(struct span text)
{
    return span_starts_with(text, "{") && span_contains(text, "\"jsonrpc\"");
}

void filter_from_server(struct conversation *conversation, struct span text)
{
    if (conversation->phase == PHASE_OVER || !conversation_check_live(conversation))
        return;
    /* Many servers log to standard output, and clients overlook it. */
    AUTO_RPC_MESSAGE struct rpc_message message = {0};
    struct error error;
    if (!rpc_parse(text, &message, &error) && claims_to_be_message(text)) {
        conversation_end(conversation, ENDING_BAD_MESSAGE, &error);
        return;
    }

    struct pending *pending =
        json_get(message.json, "method") ? NULL : find_numbered(conversation, message.json, "id");
    if (pending && message.kind == RPC_RESPONSE) {
        pending_answer(conversation, pending, &message);
    } else if (pending && json_get(message.json, "jsonrpc")) {
        pending_fail(conversation, pending, ENDING_BAD_MESSAGE);
    } else if (conversation_allow_chatter(conversation, text.length + CHATTER_OVERHEAD) &&
               conversation->phase != PHASE_FINISHING) {
        const struct method *method = find(from_server, &message);
        if (method)
            method->serve(conversation, method, &message);
        else if (message.kind == RPC_REQUEST)
            conversation_tell_server(
                conversation, rpc_new_error(message.id, RPC_METHOD_NOT_FOUND, not_passed, NULL), 0);
    }
}
