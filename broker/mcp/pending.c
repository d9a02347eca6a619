/* Requests on their way to the server and back, and their outcomes. */
#include "broker/mcp/conversation.h"
#include "support/clock.h"
#include "support/json_equal.h"

/* The agent is told no more than this: a cause may name the host's files or servers. */
static const struct {
    const char *name;
    const char *meaning; /* NULL if nobody waits for an answer */
} endings[] = {
    [ENDING_CLOSED] = {"closed", NULL},
    [ENDING_CANCELLED] = {"cancelled", NULL},
    [ENDING_TIMEOUT] = {"timeout", "the MCP server did not answer in time"},
    [ENDING_REVOKED] = {"revoked", "the grant ended before the MCP server had answered"},
    [ENDING_NOT_STARTED] = {"not_started", "the MCP server could not be started"},
    [ENDING_SERVER_ENDED] = {"server_ended", "the MCP server has ended; connect again"},
    [ENDING_UNREACHABLE] = {"unreachable", "the HTTP request to the MCP server failed"},
    [ENDING_BAD_MESSAGE] = {"bad_message", "the MCP server's message is invalid or too large"},
    [ENDING_FLOOD] = {"flood", "the MCP server sent too much, and was stopped"},
    [ENDING_QUOTA] = {"net_bytes_quota", "the request or its answer does not fit in net-bytes"},
};

const char *ending_name(enum ending ending)
{
    return endings[ending].name;
}

void refusal_tell(struct conversation *conversation, const struct method *method, const cJSON *id)
{
    AUTO_BUFFER struct buffer text = {0};
    buffer_put_string(&text, "rvm: ");
    judge_put_refusal(conversation->broker, &text);
    cJSON *refusal = json_new_object();
    judge_add_refusal(conversation->broker, refusal);
    if (!method->model_reads_result) {
        conversation_tell_client(conversation,
                                 rpc_new_error(id, RPC_REFUSED, buffer_string(&text), refusal));
        return;
    }
    /* Clients show a model a tool's error, but need not show it the protocol's. */
    cJSON *result = json_new_object();
    cJSON *content = json_add_object(json_add_array(result, "content"), NULL);
    json_add_string(content, "type", "text");
    json_add_string(content, "text", buffer_string(&text));
    json_add_bool(result, "isError", true);
    json_add(json_add_object(result, "_meta"), "rvm/refusal", refusal);
    conversation_tell_client(conversation, rpc_new_response(id, "result", result));
}

static struct pending *find_place(struct conversation *conversation, uint64_t number)
{
    for (size_t i = 0; i < MCP_MAX_PENDING; i++) {
        if (conversation->pending[i].number == number)
            return &conversation->pending[i];
    }
    return NULL;
}

struct pending *pending_find(struct conversation *conversation, uint64_t number)
{
    return number ? find_place(conversation, number) : NULL;
}

struct pending *pending_find_id(struct conversation *conversation, const cJSON *id)
{
    for (size_t i = 0; i < MCP_MAX_PENDING; i++) {
        struct pending *each = &conversation->pending[i];
        if (each->number && json_equal(each->id, id))
            return each;
    }
    return NULL;
}

void pending_send(struct conversation *conversation, const struct method *method,
                  const struct rpc_message *request, cJSON *params, uint64_t seq)
{
    const struct mcp_server *server = conversation->server;
    const cJSON *token = json_get(json_get(request->params, "_meta"), "progressToken");
    struct pending *pending = find_place(conversation, 0);
    INVARIANT(pending != NULL);
    *pending = (struct pending){
        .number = ++conversation->last_number,
        .method = method,
        .id = rpc_copy(request->id),
        .progress_token = rpc_is_id(token) ? rpc_copy(token) : NULL,
        .seq = seq,
        .deadline =
            clock_monotonic() +
            (conversation->phase == PHASE_STARTING ? server->start_timeout : server->timeout),
    };
    conversation->pending_count++;
    if (pending->progress_token)
        json_add_u64(json_add_object(params, "_meta"), "progressToken", pending->number);
    cJSON *message = rpc_new_call(method->name, params);
    json_add_u64(message, "id", pending->number);
    conversation_tell_server(conversation, message, pending->number);
}

/* The outcome is written before the client can act on `reply`, which may be NULL. */
static void conclude(struct conversation *conversation, struct pending *pending,
                     const cJSON *outcome, cJSON *reply)
{
    if (pending->seq)
        judge_outcome(conversation->broker, pending->seq, outcome);
    if (reply)
        conversation_tell_client(conversation, reply);
    json_release(&pending->id);
    json_release(&pending->progress_token);
    *pending = (struct pending){0};
    conversation->pending_count--;
}

static void end_unless_started(struct conversation *conversation, enum ending ending)
{
    if (conversation->phase != PHASE_STARTING)
        return;
    struct error cause;
    error_set(&cause, ERROR_IO, "initialize failed (%s)", ending_name(ending));
    conversation_end(conversation, ending, &cause);
}

void pending_answer(struct conversation *conversation, struct pending *pending,
                    const struct rpc_message *response)
{
    bool was_starting = conversation->phase == PHASE_STARTING;
    const struct method *method = pending->method;
    if (response->result && method->vet && !method->vet(conversation, response->result)) {
        pending_fail(conversation, pending, ENDING_BAD_MESSAGE);
        return;
    }
    cJSON *body = cJSON_DetachItemViaPointer(response->json, response->result ?: response->error);
    AUTO_BUFFER struct buffer text = {0};
    json_put_normal(&text, body);
    AUTO_JSON cJSON *outcome = json_new_object();
    witness_add_salted(outcome, "result", buffer_span(&text));
    json_add_u64(outcome, "result_bytes", text.length);
    json_add_bool(outcome, "is_error", response->error || cJSON_IsTrue(json_get(body, "isError")));
    if (response->error)
        json_add_string(outcome, "error", "rpc_error");
    conclude(conversation, pending, outcome,
             rpc_new_response(pending->id, response->error ? "error" : "result", body));

    if (was_starting && conversation->phase == PHASE_READY)
        conversation_tell_server(conversation,
                                 rpc_new_call("notifications/initialized", json_new_object()), 0);
    end_unless_started(conversation, ENDING_NOT_STARTED);
}

void pending_fail(struct conversation *conversation, struct pending *pending, enum ending ending)
{
    AUTO_JSON cJSON *outcome = json_new_object();
    json_add_string(outcome, "error", ending_name(ending));
    cJSON *reply = NULL;
    if (endings[ending].meaning) {
        AUTO_FREE char *text = string_format("rvm: %s", endings[ending].meaning);
        reply = rpc_new_error(pending->id, RPC_INTERNAL_ERROR, text, json_copy_object(outcome));
    }
    conclude(conversation, pending, outcome, reply);
    end_unless_started(conversation, ending);
}

void pending_withdraw(struct conversation *conversation, struct pending *pending,
                      enum ending ending)
{
    cJSON *params = json_new_object();
    json_add_u64(params, "requestId", pending->number);
    pending_fail(conversation, pending, ending);
    conversation_tell_server(conversation, rpc_new_call("notifications/cancelled", params), 0);
}
