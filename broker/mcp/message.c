#include "broker/mcp/message.h"

#include "support/text.h"

enum {
    ESCAPE_LENGTH = sizeof "\\u0000" - 1,
    SURROGATE_MASK = 0xfc00,
    HIGH_SURROGATE = 0xd800,
    LOW_SURROGATE = 0xdc00,
};

/* Takes a \uXXXX if one comes next, and otherwise returns -1. */
static int32_t take_code_unit(struct reader *text)
{
    struct reader ahead = *text;
    uint8_t bytes[2];
    if (!reader_accept(&ahead, "\\u") ||
        !text_from_hex(reader_take(&ahead, 2 * sizeof bytes), bytes, sizeof bytes))
        return -1;
    *text = ahead;
    return bytes[0] << 8 | bytes[1];
}

/* False if the escape that it takes stands for nothing that a C string of UTF-8 can hold. */
static bool take_escape(struct reader *text)
{
    int32_t unit = take_code_unit(text);
    if (unit < 0) {
        reader_take(text, 2);
        return true;
    }
    if ((unit & SURROGATE_MASK) != HIGH_SURROGATE)
        return unit != 0 && (unit & SURROGATE_MASK) != LOW_SURROGATE;
    struct reader ahead = *text;
    if ((take_code_unit(&ahead) & SURROGATE_MASK) != LOW_SURROGATE)
        return false;
    *text = ahead;
    return true;
}

static int is_plain(int byte)
{
    return byte != '"' && byte != '\\';
}

/*
 * Counts the values before they take memory. `mended` stays empty, or becomes a copy of `whole` in
 * which each escape that take_escape refuses is replaced.
 */
static size_t survey(struct span whole, struct buffer *mended)
{
    struct reader text = reader_of(whole);
    size_t values = 1;
    while (text.rest.length > 0 && !text.failed) {
        uint8_t byte = reader_u8(&text);
        values += byte == ',' || byte == '[' || byte == '{';
        while (byte == '"' && !text.failed) {
            reader_take_while(&text, is_plain);
            size_t offset = whole.length - text.rest.length;
            if (reader_peek(&text) != '\\') {
                reader_u8(&text);
                break;
            }
            if (take_escape(&text))
                continue;
            if (mended->length == 0)
                buffer_put(mended, whole);
            buffer_patch(mended, offset, span_of("\\ufffd", ESCAPE_LENGTH));
        }
    }
    return values;
}

bool rpc_is_id(const cJSON *json)
{
    return cJSON_IsNumber(json) ||
           (cJSON_IsString(json) && strlen(json->valuestring) <= RPC_MAX_ID);
}

bool rpc_same_id(const cJSON *a, const cJSON *b)
{
    AUTO_BUFFER struct buffer left = {0};
    AUTO_BUFFER struct buffer right = {0};
    json_put_normal(&left, a);
    json_put_normal(&right, b);
    return span_equal(buffer_span(&left), buffer_span(&right));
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
    if (survey(text, &mended) > RPC_MAX_VALUES)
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
