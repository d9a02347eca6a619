#include "broker/connection.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "broker/feed.h"
#include "broker/state.h"
#include "support/clock.h"

#define OUTPUT_HIGH_WATER (64 * KIB)
#define TURN_SHARE (2 * MILLISECOND)

/* Buffers pass from one busy connection to the next, so that an idle one holds none. */
static void borrow(struct buffer *buffer, struct buffer *spare)
{
    if (!buffer->data)
        *buffer = TAKE(*spare);
}

static void give_back(struct buffer *buffer, struct buffer *spare)
{
    if (buffer->length > 0 || !buffer->data)
        return;
    if (buffer->capacity > spare->capacity) {
        buffer_release(spare);
        *spare = TAKE(*buffer);
    }
    buffer_release(buffer);
}

struct buffer *connection_output(struct connection *connection)
{
    borrow(&connection->output, &connection->broker->spare_output);
    return &connection->output;
}

static bool is_held_back(const struct connection *connection)
{
    return connection->paused || feed_is_full(connection->broker->feed);
}

static bool may_serve(const struct connection *connection)
{
    return !connection->broker->ended && !is_held_back(connection) && !connection->closing &&
           connection->output.length < OUTPUT_HIGH_WATER;
}

static bool wants_input(const struct connection *connection)
{
    return may_serve(connection) && !connection->input_ended &&
           connection->input.length < connection->service->input_limit;
}

static void receive(struct connection *connection)
{
    struct buffer *input = &connection->input;
    borrow(input, &connection->broker->spare_input);
    size_t room = connection->service->input_limit - input->length;
    ssize_t count = recv(connection->watch.fd, buffer_reserve(input, room), room, MSG_DONTWAIT);
    if (count > 0)
        buffer_commit(input, (size_t)count);
    else if (count == 0 || (errno != EAGAIN && errno != EINTR))
        connection->input_ended = true;
}

/* True if it stopped for want of input, and for no other reason. */
static bool serve_input(struct connection *connection)
{
    uint64_t deadline = clock_monotonic() + TURN_SHARE;
    struct reader input = reader_of(buffer_span(&connection->input));
    bool starved = input.rest.length == 0;
    while (!starved && may_serve(connection) && !connection->unfinished) {
        size_t size = connection->service->serve(connection, input.rest);
        reader_take(&input, size);
        if (size == 0)
            starved = !connection->paused && !connection->unfinished;
        else if (input.rest.length == 0)
            starved = true;
        else if (clock_monotonic() >= deadline)
            break;
    }
    if (input.rest.length < connection->input.length)
        buffer_drop_front(&connection->input, connection->input.length - input.rest.length);
    return starved;
}

static void send_output(struct connection *connection)
{
    struct buffer *output = &connection->output;
    if (output->length == 0)
        return;
    ssize_t count =
        send(connection->watch.fd, output->data, output->length, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (count > 0) {
        buffer_drop_front(output, (size_t)count);
    } else if (errno != EAGAIN && errno != EINTR) {
        connection->output_refused = true;
        buffer_truncate(output, 0);
    }
}

static void await(struct connection *connection, uint32_t events)
{
    struct broker *broker = connection->broker;
    struct error error;
    if (!broker->ended && !loop_watch(broker->loop, &connection->watch, events, &error))
        broker_fail(broker, &error);
}

static bool is_over(const struct connection *connection, bool starved)
{
    if (connection->output.length > 0)
        return false;
    if (connection->one_way && !connection->closing)
        return connection->output_refused;
    return connection->closing || (starved && connection->input_ended);
}

static void connection_ready(struct watch *watch, uint32_t events)
{
    struct connection *connection = CONTAINER_OF(watch, struct connection, watch);
    struct broker *broker = connection->broker;
    connection->unfinished = false;
    if ((events & ~(uint32_t)EPOLLOUT) && wants_input(connection))
        receive(connection);
    broker->serving = connection;
    bool starved = serve_input(connection);
    broker->serving = NULL;
    if (broker->ended)
        return;

    send_output(connection);
    if (connection->output.length == 0 && connection->service->drained && !connection->closing) {
        connection->service->drained(connection);
        send_output(connection);
    }
    if (is_over(connection, starved) || (connection->one_way && (events & EPOLLHUP))) {
        connection_drop(connection);
        return;
    }
    give_back(&connection->input, &broker->spare_input);
    give_back(&connection->output, &broker->spare_output);

    /* Work that is left over waits for a writable socket, which is to say for the next turn. */
    bool has_work = connection->unfinished || (!starved && !is_held_back(connection));
    await(connection, (starved && wants_input(connection) ? EPOLLIN : 0) |
                          (has_work || connection->output.length > 0 ? EPOLLOUT : 0));
}

void connection_wake(struct connection *connection)
{
    await(connection, connection->watch.events | EPOLLOUT);
}

bool connection_open(struct broker *broker, int socket, const struct service *service,
                     struct error *error)
{
    AUTO_FD int fd = socket;
    if (broker->connection_count == BROKER_MAX_CONNECTIONS)
        return fail(error, ERROR_IO, "the guest has %d connections, which is the limit",
                    BROKER_MAX_CONNECTIONS);
    AUTO_FREE struct connection *connection = memory_new(1, sizeof *connection);
    *connection = (struct connection){
        .broker = broker,
        .next = broker->connections,
        .watch = {.fd = fd, .ready = connection_ready},
        .service = service,
    };
    if (!loop_watch(broker->loop, &connection->watch, broker->ended ? 0 : EPOLLIN, error))
        return false;
    fd_take(&fd);
    broker->connections = TAKE(connection);
    broker->connection_count++;
    return true;
}

void connection_open_delegated(struct broker *broker, int socket, const struct service *service,
                               const struct capability *delegated, struct span input)
{
    struct connection *connection = memory_new(1, sizeof *connection);
    *connection = (struct connection){
        .broker = broker,
        .next = broker->connections,
        .watch = {.fd = socket, .ready = connection_ready},
        .service = service,
        .delegated = delegated,
        .opened_under = delegated,
    };
    buffer_put(&connection->input, input);
    broker->connections = connection;
    broker->delegated_count++;
    struct error error;
    if (broker->ended || !loop_watch(broker->loop, &connection->watch, EPOLLOUT, &error))
        connection_close(connection);
}

void connection_close(struct connection *connection)
{
    struct broker *broker = connection->broker;
    struct connection **place = &broker->connections;
    while (*place != connection)
        place = &(*place)->next;
    *place = connection->next;
    if (connection->delegated)
        broker->delegated_count--;
    else
        broker->connection_count--;

    loop_unwatch(broker->loop, &connection->watch);
    hold_end(connection);
    if (connection->service->close)
        connection->service->close(connection);
    fd_release(&connection->watch.fd);
    buffer_release(&connection->input);
    buffer_release(&connection->output);
    free(connection);
}

void connection_drop(struct connection *connection)
{
    struct broker *broker = connection->broker;
    bool was_adopted = !connection->delegated;
    connection_close(connection);
    if (was_adopted && !broker->ended && broker->events.connection_closed)
        broker->events.connection_closed(broker->owner);
}

void connections_drop_where(struct broker *broker, bool (*test)(const struct connection *))
{
    /* Dropping one may open or close others, so the search begins again. */
    for (struct connection *each = broker->connections; each;) {
        if (test(each)) {
            connection_drop(each);
            INVARIANT(broker->connections != each);
            each = broker->connections;
        } else {
            each = each->next;
        }
    }
}
