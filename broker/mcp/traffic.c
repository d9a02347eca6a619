/* What may pass between the two sides of a conversation, and sending it. */
#include "broker/mcp/conversation.h"
#include "support/clock.h"

/* What a server says unasked may run at 4 MB a second, and ten seconds ahead of that. */
#define CHATTER_TIME_PER_BYTE (SECOND / 4000000)
#define CHATTER_CREDIT (10 * SECOND)

struct request mcp_request(const struct connection *connection, struct span server)
{
    struct request request = {
        .action = ACTION_MCP_CALL,
        .tool = {.server = server, .name = span_of_string(TOOL_ANY_NAME), .openness = TOOL_ANY},
    };
    request.capability = judge_choose(connection, &request);
    return request;
}

struct request conversation_request(const struct conversation *conversation)
{
    return mcp_request(conversation->connection, span_of_string(conversation->server->name));
}

bool conversation_check_live(struct conversation *conversation)
{
    const struct capability *capability = conversation->connection->opened_under;
    if (capability_is_live(capability))
        return true;
    conversation_end(conversation, ENDING_REVOKED, NULL);
    return false;
}

bool conversation_allow_chatter(struct conversation *conversation, size_t bytes)
{
    uint64_t now = clock_monotonic();
    if (conversation->chatter < now)
        conversation->chatter = now;
    conversation->chatter += bytes * CHATTER_TIME_PER_BYTE;
    if (conversation->chatter <= now + CHATTER_CREDIT)
        return true;
    struct error cause;
    error_set(&cause, ERROR_IO, "it sent a flood of output that answers no request");
    conversation_end(conversation, ENDING_FLOOD, &cause);
    return false;
}

bool conversation_admit(struct conversation *conversation, const char *direction, size_t size)
{
    struct broker *broker = conversation->broker;
    if (broker->ended || conversation->phase == PHASE_OVER ||
        !conversation_check_live(conversation))
        return false;
    struct request request = conversation_request(conversation);
    AUTO_JSON cJSON *details = json_new_object();
    json_add_string(details, "server", conversation->server->name);
    struct operation operation = {
        .name = direction, .requests = &request, .count = 1, .details = details};
    struct decision decision = gate_decide_bytes(broker->gate, request.capability, QUOTA_NET_BYTES,
                                                 size, clock_monotonic());
    return judge_transfer(broker, &operation, decision, size) == 0;
}

/* A request can fail alone, but the server would miss any other message for the whole session. */
static void fail_unsent(struct conversation *conversation, uint64_t number)
{
    struct pending *pending = pending_find(conversation, number);
    if (pending)
        pending_fail(conversation, pending, ENDING_QUOTA);
    else
        conversation_end(conversation, ENDING_QUOTA, NULL);
}

void conversation_tell_client(struct conversation *conversation, cJSON *message)
{
    struct buffer *output = connection_output(conversation->connection);
    json_put_compact(output, message);
    buffer_put_u8(output, '\n');
    json_release(&message);
}

void conversation_tell_server(struct conversation *conversation, cJSON *message, uint64_t number)
{
    AUTO_BUFFER struct buffer text = {0};
    json_put_compact(&text, message);
    json_release(&message);
    struct link *link = conversation->link;
    struct error error;
    if (!link || conversation->phase == PHASE_OVER || conversation->broker->ended)
        return;
    if (link->kind == &link_http && !conversation_admit(conversation, "send", text.length))
        fail_unsent(conversation, number);
    else if (!link->kind->send(link, buffer_span(&text), number, &error))
        conversation_end(conversation, ENDING_SERVER_ENDED, &error);
}
