/* A conversation's life: reading the client's lines, back-pressure, time limits and the end. */
#include "broker/mcp/conversation.h"

#include <stdlib.h>

#include "support/clock.h"

#define CLIENT_HIGH_WATER (256 * KIB)
#define NEVER UINT64_MAX
#define FINISH_GRACE SECOND

void conversation_end(struct conversation *conversation, enum ending ending,
                      const struct error *cause)
{
    if (conversation->phase == PHASE_OVER)
        return;
    bool was_due = conversation->phase == PHASE_FINISHING;
    conversation->phase = PHASE_OVER;
    conversation->ending = was_due ? ENDING_CLOSED : ending;
    if (cause && !was_due)
        server_complain(conversation->broker, conversation->server, cause->text);
    for (size_t i = 0; i < MCP_MAX_PENDING; i++) {
        if (conversation->pending[i].number)
            pending_fail(conversation, &conversation->pending[i], ending);
    }
}

static void close_link(struct conversation *conversation)
{
    if (!conversation->start_seq)
        return;
    AUTO_JSON cJSON *outcome = json_new_object();
    json_add_string(outcome, "ended", ending_name(conversation->ending));
    struct link *link = TAKE(conversation->link);
    if (link)
        link->kind->close(link, outcome);
    judge_outcome(conversation->broker, TAKE(conversation->start_seq), outcome);
}

static void on_time(struct timer *timer)
{
    struct conversation *conversation = CONTAINER_OF(timer, struct conversation, timer);
    uint64_t now = clock_monotonic();
    if (conversation->broker->ended)
        return;
    for (size_t i = 0; i < MCP_MAX_PENDING; i++) {
        struct pending *each = &conversation->pending[i];
        if (each->number && now >= each->deadline)
            pending_withdraw(conversation, each, ENDING_TIMEOUT);
    }
    if (conversation->patience && now >= conversation->patience) {
        struct error cause;
        error_set(&cause, ERROR_IO, "it has stopped taking messages");
        conversation_end(conversation, ENDING_TIMEOUT, &cause);
    }
    if (conversation->phase == PHASE_OVER)
        close_link(conversation);
    conversation_adjust(conversation);
}

static uint64_t next_deadline(const struct conversation *conversation, uint64_t now)
{
    if (conversation->phase == PHASE_OVER)
        return now;
    uint64_t next = conversation->patience ? conversation->patience : NEVER;
    for (size_t i = 0; i < MCP_MAX_PENDING; i++) {
        const struct pending *each = &conversation->pending[i];
        if (each->number && each->deadline < next)
            next = each->deadline;
    }
    return next;
}

static bool client_has_said_all(const struct connection *connection)
{
    return connection->input_ended && connection->input.length == 0;
}

/* A client that has ended its input still gets every answer. */
static void finish_if_done(struct conversation *conversation, uint64_t now)
{
    if (!client_has_said_all(conversation->connection) || conversation->pending_count > 0 ||
        conversation->phase >= PHASE_FINISHING)
        return;
    conversation->phase = PHASE_FINISHING;
    conversation->patience = now + FINISH_GRACE;
    if (!conversation->link || !conversation->link->kind->finish(conversation->link))
        conversation_end(conversation, ENDING_CLOSED, NULL);
}

/* Returns whether the link is too busy for the client's next message. */
static bool adjust_link(struct conversation *conversation, uint64_t now)
{
    struct link *link = conversation->link;
    const struct mcp_server *server = conversation->server;
    bool is_over = conversation->phase == PHASE_OVER;
    bool paused = is_over || conversation->connection->output.length > CLIENT_HIGH_WATER;
    if (paused != link->paused) {
        link->paused = paused;
        link->kind->pause(link, paused);
    }
    bool busy = !is_over && link->kind->is_busy(link);
    if (conversation->phase < PHASE_FINISHING && busy != (conversation->patience != 0))
        conversation->patience = busy ? now + server->start_timeout + server->timeout : 0;
    return busy;
}

/* Within the connection's own turn, which goes on to see what has changed. */
static void adjust(struct conversation *conversation)
{
    struct connection *connection = conversation->connection;
    uint64_t now = clock_monotonic();
    finish_if_done(conversation, now);
    bool busy = conversation->link && adjust_link(conversation, now);
    connection->paused = connection->hold.asleep || busy || conversation->phase == PHASE_STARTING ||
                         conversation->pending_count == MCP_MAX_PENDING;
    connection->closing = conversation->phase == PHASE_OVER && !conversation->start_seq;
    uint64_t deadline = conversation->start_seq ? next_deadline(conversation, now) : NEVER;
    if (deadline == NEVER)
        loop_disarm(conversation->broker->loop, &conversation->timer);
    else
        loop_arm(conversation->broker->loop, &conversation->timer, deadline);
}

void conversation_adjust(struct conversation *conversation)
{
    if (conversation->broker->ended)
        return;
    adjust(conversation);
    connection_wake(conversation->connection);
}

static size_t serve_line(struct conversation *conversation, struct span input)
{
    struct reader reader = reader_of(input);
    reader_take(&reader, conversation->scanned);
    size_t length = conversation->scanned + reader_until(&reader, '\n').length;
    bool is_whole = length < input.length || conversation->connection->input_ended;
    conversation->scanned = length;
    size_t limit = conversation->connection->service->input_limit - 1;
    if (!conversation->skipping && length > limit) {
        conversation->skipping = true;
        AUTO_FREE char *text = string_format("the message is over %zu KiB", limit / KIB);
        conversation_tell_client(conversation,
                                 rpc_new_error(NULL, RPC_INVALID_REQUEST, text, NULL));
    }
    if (conversation->skipping)
        conversation->skipping = !is_whole;
    else if (!is_whole || !filter_from_client(conversation, span_of(input.data, length)))
        return 0;
    conversation->scanned = 0;
    return input.length - reader.rest.length;
}

static size_t serve(struct connection *connection, struct span input)
{
    size_t size = serve_line(connection->state, input);
    adjust(connection->state);
    return size;
}

static void drained(struct connection *connection)
{
    adjust(connection->state);
}

static void resume(struct connection *connection)
{
    conversation_adjust(connection->state);
}

static void close_conversation(struct connection *connection)
{
    struct conversation *conversation = TAKE(connection->state);
    if (conversation_check_live(conversation))
        conversation_end(conversation, ENDING_CLOSED, NULL);
    close_link(conversation);
    loop_disarm(connection->broker->loop, &conversation->timer);
    free(conversation);
}

/* Its buffers last as long as its connection, however early the server ended. */
static void close_session(struct connection *connection)
{
    const struct conversation *conversation = connection->state;
    server_leave(conversation->server);
    close_conversation(connection);
}

static const struct service opening_service = {
    .input_limit = MCP_MAX_OPENING_MESSAGE + 1,
    .serve = serve,
    .drained = drained,
    .resume = resume,
    .close = close_conversation,
};

static const struct service session_service = {
    .input_limit = MCP_MAX_CLIENT_MESSAGE + 1,
    .serve = serve,
    .drained = drained,
    .resume = resume,
    .close = close_session,
};

void conversation_enter(struct conversation *conversation)
{
    server_enter(conversation->server);
    conversation->connection->service = &session_service;
    conversation->phase = PHASE_STARTING;
}

void conversation_open(struct connection *connection, struct mcp_server *server)
{
    struct conversation *conversation = memory_new(1, sizeof *conversation);
    conversation->broker = connection->broker;
    conversation->connection = connection;
    conversation->server = server;
    conversation->timer.expired = on_time;
    connection->state = conversation;
    connection->service = &opening_service;
    connection->one_way = true;
}
