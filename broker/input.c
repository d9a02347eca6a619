#include "broker/input.h"

#include <errno.h>

#include "broker/state.h"

#define INPUT_CHUNK (64 * KIB)

static void input_ready(struct watch *watch, uint32_t events)
{
    (void)events;
    struct input *input = CONTAINER_OF(watch, struct input, stream.watch);
    loop_unwatch(input->connection->broker->loop, watch);
    connection_wake(input->connection);
}

static void forward(struct connection *connection)
{
    struct broker *broker = connection->broker;
    struct input *input = connection->state;
    if (input->held)
        return;
    struct stream *stream = &input->stream;
    struct buffer *output = connection_output(connection);
    struct error error;
    ssize_t count = stream_read(stream, buffer_reserve(output, INPUT_CHUNK), INPUT_CHUNK);
    if (count > 0) {
        buffer_commit(output, (size_t)count);
        connection->unfinished = true;
    } else if (count == 0) {
        connection->closing = !input->is_endless;
    } else if (errno != EAGAIN) {
        error_set_errno(&error, "cannot read standard input");
        broker_fail(broker, &error);
    } else if (!loop_watch(broker->loop, &stream->watch, EPOLLIN, &error)) {
        broker_fail(broker, &error);
    }
}

static size_t refuse_bytes(struct connection *connection, struct span bytes)
{
    (void)bytes;
    broker_violation(connection->broker, "it wrote to its standard input");
    return 0;
}

static void input_closed(struct connection *connection)
{
    struct input *input = connection->state;
    loop_unwatch(connection->broker->loop, &input->stream.watch);
    input->connection = NULL;
}

static const struct service input_service = {
    .input_limit = 1,
    .serve = refuse_bytes,
    .drained = forward,
    .close = input_closed,
};

void input_open(struct input *input, int fd)
{
    stream_open(&input->stream, fd, input_ready);
}

void input_attach(struct input *input, struct connection *connection)
{
    connection->service = &input_service;
    connection->state = input;
    connection->one_way = true;
    input->connection = connection;
}

int input_accept(struct connection *connection, struct span body)
{
    (void)body;
    input_attach(&connection->broker->input, connection);
    return 0;
}
