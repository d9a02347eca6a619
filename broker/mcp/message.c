#include "broker/mcp/message.h"

#include "broker/json_survey.h"

bool rpc_is_id(const cJSON *json)
{
    return cJSON_IsNumber(json) ||
           (cJSON_IsString(json) && strlen(json->valuestring) <= RPC_MAX_ID);
}

static enum rpc_kind classify(const struct rpc_message *message)
{
    const cJSON *json = message->json;
    if (!json_string_is(json, "jsonrpc", "2.0"))
        return RPC_INVALID;
    if (!json_get(json, "method")) {
        bool has_one = !message->result != !message->error;
        return has_one && cJSON_IsObject(message->result ?: message->error) ? RPC_RESPONSE
                                                                            : RPC_INVALID;
    }
    bool has_params = message->params && !cJSON_IsNull(message->params);
    if (!message->method || message->result || message->error ||
        (has_params && !cJSON_IsObject(message->params)))
        return RPC_INVALID;
    if (!json_get(json, "id"))
        return RPC_NOTIFICATION;
    return message->id ? RPC_REQUEST : RPC_INVALID;
}

bool rpc_parse(struct span text, struct rpc_message *message, struct error *error)
{
    AUTO_BUFFER struct buffer mended = {0};
    if (json_survey(text, &mended) > RPC_MAX_VALUES)
        return fail(error, ERROR_CONFIG, "the message has more than %d values", RPC_MAX_VALUES);
    cJSON *json = json_parse_exact(mended.length ? buffer_span(&mended) : text, error);
    if (!json)
        return false;
    *message = (struct rpc_message){
        .json = json,
        .mended = mended.length > 0,
        .id = rpc_is_id(json_get(json, "id")) ? json_get(json, "id") : NULL,
        .method = json_get_string(json, "method"),
        .params = json_get(json, "params"),
        .result = (cJSON *)json_get(json, "result"),
        .error = (cJSON *)json_get(json, "error"),
    };
    message->kind = classify(message);
    return true;
}

void rpc_release(struct rpc_message *message)
{
    json_release(&message->json);
}

cJSON *rpc_copy(const cJSON *json)
{
    cJSON *copy = json ? cJSON_Duplicate(json, true) : cJSON_CreateNull();
    INVARIANT(copy != NULL);
    return copy;
}

static cJSON *new_message(void)
{
    cJSON *message = json_new_object();
    json_add_string(message, "jsonrpc", "2.0");
    return message;
}

cJSON *rpc_new_call(const char *method, cJSON *params)
{
    cJSON *message = new_message();
    json_add_string(message, "method", method);
    json_add(message, "params", params);
    return message;
}

cJSON *rpc_new_response(const cJSON *id, const char *member, cJSON *value)
{
    cJSON *message = new_message();
    json_add(message, "id", rpc_copy(id));
    json_add(message, member, value);
    return message;
}

cJSON *rpc_new_error(const cJSON *id, enum rpc_code code, const char *text, cJSON *data)
{
    cJSON *error = json_new_object();
    json_add_integer(error, "code", code);
    json_add_string(error, "message", text);
    if (data)
        json_add(error, "data", data);
    return rpc_new_response(id, "error", error);
}
