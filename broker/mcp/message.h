/* JSON-RPC 2.0 messages, as MCP has them: one at a time, with no batches. */
#pragma once

#include "support/json.h"

#define RPC_MAX_VALUES 262144
#define RPC_MAX_ID 256

enum rpc_code {
    RPC_PARSE_ERROR = -32700,
    RPC_INVALID_REQUEST = -32600,
    RPC_METHOD_NOT_FOUND = -32601,
    RPC_INVALID_PARAMS = -32602,
    RPC_INTERNAL_ERROR = -32603,
    /* Ours, outside the range that JSON-RPC reserves. */
    RPC_REFUSED = -31000,
};

enum rpc_kind {
    RPC_INVALID, /* JSON, but none of these */
    RPC_REQUEST,
    RPC_NOTIFICATION,
    RPC_RESPONSE,
};

/* Starts as {0}. The members point into `json`, and are NULL where it lacks them. */
struct rpc_message {
    cJSON *json;
    enum rpc_kind kind;
    bool mended; /* it held \u0000 or half of a surrogate pair, which now read as U+FFFD */
    const cJSON *id;
    const char *method;
    const cJSON *params;
    cJSON *result;
    cJSON *error;
};

#define AUTO_RPC_MESSAGE AUTO(rpc_release)
void rpc_release(struct rpc_message *message);

/* False if `text` is not strict JSON, or has more than RPC_MAX_VALUES values. */
MUST_CHECK bool rpc_parse(struct span text, struct rpc_message *message, struct error *error);

/* True for what may be an id or a progress token: a number or a short string. */
bool rpc_is_id(const cJSON *json);

/* A deep copy; NULL gives null. */
cJSON *rpc_copy(const cJSON *json);

/* Each makes a message for the caller to free. Ids are copied; the rest is taken. */
cJSON *rpc_new_call(const char *method, cJSON *params);
cJSON *rpc_new_response(const cJSON *id, const char *member, cJSON *value);
/* `data` may be NULL. */
cJSON *rpc_new_error(const cJSON *id, enum rpc_code code, const char *text, cJSON *data);
