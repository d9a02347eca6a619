/* MCP's Streamable HTTP transport: each message is a POST, whose reply is JSON or events. */
#include <ctype.h>
#include <stdlib.h>

#include "broker/http/headers.h"
#include "broker/http/upstream.h"
#include "broker/mcp/conversation.h"
#include "broker/mcp/event_stream.h"
#include "support/clock.h"
#include "support/text.h"

#define MAX_SESSION_ID 4096
#define BUSY_EXCHANGES ((size_t)2 * MCP_MAX_PENDING)
#define MAX_EXCHANGES (2 * BUSY_EXCHANGES)
#define MAX_HELD (4 * LINK_MAX_MESSAGE)
#define SWEEP_INTERVAL SECOND

enum http_status {
    STATUS_OK = 200,
    STATUS_REDIRECTION = 300,
    STATUS_NOT_FOUND = 404,
};

/* One HTTP request and its reply. */
struct exchange {
    struct http_link *link;
    struct exchange *next;
    struct transfer *transfer;
    uint64_t number; /* of the request that it carries, or 0 */
    bool has_events;
    struct event_stream events;
    struct buffer body;
};

struct http_link {
    struct link link;
    const struct capability *capability;
    struct exchange *exchanges;
    size_t exchange_count;
    char *session_id;
    struct timer sweep;
    uint64_t bytes_sent;
    uint64_t bytes_received;
};

static struct http_link *http_link_of(const struct link *link)
{
    return CONTAINER_OF(link, struct http_link, link);
}

static void drop(struct exchange *exchange)
{
    struct exchange **place = &exchange->link->exchanges;
    while (*place != exchange)
        place = &(*place)->next;
    *place = exchange->next;
    exchange->link->exchange_count--;
    if (capability_has_ended(exchange->link->capability))
        transfer_halt(&exchange->transfer);
    transfer_cancel(&exchange->transfer);
    event_stream_release(&exchange->events);
    buffer_release(&exchange->body);
    free(exchange);
}

/* Ends the exchange, and fails its request unless that has been answered. */
static void conclude(struct exchange *exchange, enum ending ending, const struct error *cause)
{
    struct conversation *conversation = exchange->link->link.conversation;
    struct pending *pending = pending_find(conversation, exchange->number);
    drop(exchange);
    if (pending && conversation->phase == PHASE_STARTING) {
        conversation_end(conversation, ending, cause);
    } else if (pending) {
        server_complain(conversation->broker, conversation->server, cause->text);
        pending_fail(conversation, pending, ending);
    } else if (conversation->phase == PHASE_FINISHING &&
               !http_link_of(conversation->link)->exchanges) {
        conversation_end(conversation, ENDING_CLOSED, NULL);
    }
    conversation_adjust(conversation);
}

static bool keep_session_id(struct http_link *link, struct span id)
{
    struct reader reader = reader_of(id);
    if (id.length > MAX_SESSION_ID || reader_take_while(&reader, isgraph).length < id.length)
        return false;
    link->session_id = id.length > 0 ? span_to_string(id) : NULL;
    return true;
}

static bool is_event_stream(struct span headers)
{
    static const char wanted[] = "text/event-stream";
    struct reader value = reader_of(header_find(headers, "content-type"));
    struct span type = text_trim(reader_until(&value, ';'));
    return type.length == strlen(wanted) &&
           strncasecmp((const char *)type.data, wanted, type.length) == 0;
}

static void on_head(void *owner, unsigned status, struct span headers)
{
    struct exchange *exchange = owner;
    struct http_link *link = exchange->link;
    struct conversation *conversation = link->link.conversation;
    bool is_first = exchange->number && conversation->phase == PHASE_STARTING;
    struct error cause;
    exchange->has_events = is_event_stream(headers);
    if (status < STATUS_OK || status >= STATUS_REDIRECTION) {
        error_set(&cause, ERROR_IO, "it answered with the HTTP status %u", status);
        if (status == STATUS_NOT_FOUND && link->session_id)
            conversation_end(conversation, ENDING_SERVER_ENDED, &cause);
        conclude(exchange, ENDING_UNREACHABLE, &cause);
    } else if (is_first && !keep_session_id(link, header_find(headers, "mcp-session-id"))) {
        error_set(&cause, ERROR_IO, "its session id is too long, or not visible ASCII");
        conclude(exchange, ENDING_BAD_MESSAGE, &cause);
    }
}

static size_t held_by(const struct exchange *exchange)
{
    return exchange->body.length + event_stream_held(&exchange->events);
}

static bool holds_too_much(const struct exchange *exchange)
{
    size_t total = 0;
    for (const struct exchange *each = exchange->link->exchanges; each; each = each->next)
        total += held_by(each);
    return total > MAX_HELD || held_by(exchange) > LINK_MAX_MESSAGE;
}

static void on_body(void *owner, struct span bytes)
{
    struct exchange *exchange = owner;
    struct conversation *conversation = exchange->link->link.conversation;
    struct reader chunk = reader_of(bytes);
    struct span data;
    struct error cause;
    if (!conversation_admit(conversation, "receive", bytes.length)) {
        error_set(&cause, ERROR_POLICY, "%s", reason_meaning(REASON_NET_QUOTA));
        conclude(exchange, ENDING_QUOTA, &cause);
        return;
    }
    exchange->link->bytes_received += bytes.length;
    if (!exchange->has_events)
        buffer_put(&exchange->body, bytes);
    while (exchange->has_events && event_stream_next(&exchange->events, &chunk, &data))
        filter_from_server(conversation, data);
    if (holds_too_much(exchange)) {
        error_set(&cause, ERROR_IO, "it sent a message of more than %zu MiB, or too many at once",
                  LINK_MAX_MESSAGE / MIB);
        conclude(exchange, ENDING_BAD_MESSAGE, &cause);
    } else {
        conversation_adjust(conversation);
    }
}

static void on_ended(void *owner, const struct error *failure)
{
    struct exchange *exchange = owner;
    exchange->transfer = NULL;
    if (!failure && exchange->number && exchange->body.length > 0)
        filter_from_server(exchange->link->link.conversation, buffer_span(&exchange->body));
    struct error cause;
    error_set(&cause, ERROR_IO, "its HTTP reply held no answer to the request");
    conclude(exchange, failure ? ENDING_UNREACHABLE : ENDING_BAD_MESSAGE, failure ?: &cause);
}

/* A server should end a stream after its answer. Waiting a little lets the connection be reused. */
static void sweep(struct timer *timer)
{
    struct http_link *link = CONTAINER_OF(timer, struct http_link, sweep);
    struct conversation *conversation = link->link.conversation;
    struct exchange *next;
    for (struct exchange *each = link->exchanges; each; each = next) {
        next = each->next;
        if (each->number && !pending_find(conversation, each->number))
            drop(each);
    }
    loop_arm(conversation->broker->loop, timer, clock_monotonic() + SWEEP_INTERVAL);
    conversation_adjust(conversation);
}

static bool begin(struct http_link *link, const char *method, struct span body, uint64_t number,
                  struct error *error)
{
    static const struct transfer_events events = {on_head, on_body, on_ended};
    struct conversation *conversation = link->link.conversation;
    if (link->exchange_count == MAX_EXCHANGES)
        return fail(error, ERROR_IO, "it has left %zu HTTP requests open", MAX_EXCHANGES);
    AUTO_BUFFER struct buffer headers = {0};
    buffer_put_string(&headers, "Accept: application/json, text/event-stream\r\n");
    if (body.length > 0)
        buffer_put_string(&headers, "Content-Type: application/json\r\n");
    if (conversation->version)
        buffer_put_format(&headers, "MCP-Protocol-Version: %s\r\n", conversation->version);
    if (link->session_id)
        buffer_put_format(&headers, "MCP-Session-Id: %s\r\n", link->session_id);

    struct upstream_request request = {
        .method = method, .headers = buffer_span(&headers), .body = body};
    AUTO_FREE struct exchange *exchange = memory_new(1, sizeof *exchange);
    *exchange = (struct exchange){.link = link, .next = link->exchanges, .number = number};
    exchange->transfer = upstream_send(conversation->server->upstream, conversation->broker->loop,
                                       &request, &events, exchange, error);
    if (!exchange->transfer)
        return false;
    if (link->link.paused)
        transfer_pause(exchange->transfer, true);
    link->exchanges = TAKE(exchange);
    link->exchange_count++;
    link->bytes_sent += body.length;
    return true;
}

static struct link *open_link(struct conversation *conversation, struct error *error)
{
    (void)error;
    struct http_link *link = memory_new(1, sizeof *link);
    link->link = (struct link){.kind = &link_http, .conversation = conversation};
    link->capability = conversation->connection->opened_under;
    link->sweep.expired = sweep;
    loop_arm(conversation->broker->loop, &link->sweep, clock_monotonic() + SWEEP_INTERVAL);
    return &link->link;
}

static bool send_message(struct link *link, struct span message, uint64_t number,
                         struct error *error)
{
    return begin(http_link_of(link), "POST", message, number, error);
}

/* POSTs may overtake each other, and a notification must arrive before what follows it. */
static bool is_busy(const struct link *base)
{
    const struct http_link *link = http_link_of(base);
    bool busy = link->exchange_count >= BUSY_EXCHANGES;
    for (const struct exchange *each = link->exchanges; each; each = each->next)
        busy = busy || !each->number;
    return busy;
}

static void pause_link(struct link *link, bool paused)
{
    for (struct exchange *each = http_link_of(link)->exchanges; each; each = each->next) {
        if (each->transfer)
            transfer_pause(each->transfer, paused);
    }
}

static bool finish(struct link *base)
{
    struct http_link *link = http_link_of(base);
    struct error ignored;
    if (link->session_id)
        begin(link, "DELETE", (struct span){0}, 0, &ignored);
    return link->exchanges != NULL;
}

static void close_link(struct link *base, cJSON *outcome)
{
    struct http_link *link = http_link_of(base);
    json_add_u64(outcome, "bytes_sent", link->bytes_sent);
    json_add_u64(outcome, "bytes_received", link->bytes_received);
    loop_disarm(base->conversation->broker->loop, &link->sweep);
    for (struct exchange *each = link->exchanges, *next; each; each = next) {
        next = each->next;
        drop(each);
    }
    free(link->session_id);
    free(link);
}

const struct link_kind link_http = {open_link,  send_message, is_busy,
                                    pause_link, finish,       close_link};
