#include "broker/session.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>

#include "broker/description.h"
#include "broker/feed.h"
#include "broker/frame.h"
#include "broker/network/linger.h"
#include "broker/quiesce.h"
#include "broker/state.h"
#include "support/clock.h"

#define MAX_EXIT_STATUS 255

void session_send_frame(struct session *session, enum frame_type type, struct span head,
                        struct span tail)
{
    struct connection *connection = session->connection;
    frame_put(connection ? connection_output(connection) : &session->waiting, type, head, tail);
    if (connection)
        connection_wake(connection);
}

void session_send(struct session *session, enum frame_type type, uint32_t value)
{
    session_send_frame(session, type, span_of(&value, sizeof value), (struct span){0});
}

static void output_ready(struct watch *watch, uint32_t events)
{
    (void)events;
    struct output *output = CONTAINER_OF(watch, struct output, stream.watch);
    struct connection *connection = output->session->connection;
    loop_unwatch(connection->broker->loop, watch);
    connection->paused = false;
    connection_wake(connection);
}

static void capture(struct output *output, struct span bytes)
{
    size_t room = output->session->capture_limit - output->captured.length;
    buffer_put(&output->captured, span_of(bytes.data, size_min(bytes.length, room)));
    stream_count(&output->stream, bytes);
}

static void close_output(struct output *output)
{
    output->closed = true;
    session_send(output->session, FRAME_OUTPUT_CLOSED, output->type);
}

static void add_to_feed(struct feed *feed, struct output *output, struct span bytes)
{
    if (output->closed)
        return;
    stream_count(&output->stream, bytes);
    feed_add_output(feed, output->type == FRAME_STDOUT ? "stdout" : "stderr", bytes);
    if (feed->failure)
        close_output(output);
}

static void store(struct broker *broker, struct output *output, struct span bytes)
{
    struct error error;
    if (output->session->store_output(broker->owner, output->type, bytes, &error))
        stream_count(&output->stream, bytes);
    else
        broker_fail(broker, &error);
}

static void handle_failed_write(struct broker *broker, struct output *output)
{
    struct error error;
    if (errno == EPIPE) {
        close_output(output);
    } else if (errno != EAGAIN) {
        error_set_errno(&error, "cannot write the agent's standard %s",
                        output->type == FRAME_STDOUT ? "output" : "error");
        broker_fail(broker, &error);
    } else if (loop_watch(broker->loop, &output->stream.watch, EPOLLOUT, &error)) {
        output->session->connection->paused = true;
    } else {
        broker_fail(broker, &error);
    }
}

/* If the reader is not ready for all of it, the session pauses, and the frame is served again. */
static void deliver(struct broker *broker, struct output *output, struct reader *body)
{
    struct session *session = output->session;
    if (session->store_output) {
        store(broker, output, body->rest);
        return;
    }
    if (broker->feed) {
        add_to_feed(broker->feed, output, body->rest);
        return;
    }
    if (session->capture_limit > 0) {
        capture(output, body->rest);
        return;
    }
    reader_take(body, session->written);
    while (body->rest.length > 0 && !output->closed) {
        ssize_t count = stream_write(&output->stream, body->rest);
        if (count < 0) {
            handle_failed_write(broker, output);
            break;
        }
        reader_take(body, (size_t)count);
        session->written += (size_t)count;
    }
    if (!session->connection->paused)
        session->written = 0;
}

static bool note_missing_call(struct broker *broker, struct reader *body)
{
    struct session *session = &broker->session;
    uint32_t number = reader_u32(body);
    if (!reader_done(body))
        return false;
    bool is_news = session->missing_call_count < SESSION_MAX_NOTICES;
    for (size_t i = 0; i < session->missing_call_count; i++)
        is_news = is_news && session->missing_calls[i] != number;
    if (is_news) {
        session->missing_calls[session->missing_call_count++] = number;
        if (broker->events.missing_call)
            broker->events.missing_call(broker->owner, number);
    }
    return true;
}

static void note_kill(struct broker *broker, struct span name)
{
    name.length = size_min(name.length, NAME_MAX);
    if (broker->session.kill_count++ < SESSION_MAX_NOTICES && broker->events.out_of_memory_kill)
        broker->events.out_of_memory_kill(broker->owner, name);
}

static bool exit_is_possible(struct frame_exit exit)
{
    switch (exit.cause) {
    case EXIT_CAUSE_EXITED:
        return exit.value <= MAX_EXIT_STATUS;
    case EXIT_CAUSE_SIGNALLED:
        return exit.value > 0 && exit.value < NSIG;
    case EXIT_CAUSE_OUT_OF_MEMORY:
        return true;
    case EXIT_CAUSE_NOT_STARTED:
    case EXIT_CAUSE_BAD_ROOT:
    case EXIT_CAUSE_BAD_USER:
        return exit.value > 0 && exit.value <= SESSION_MAX_ERRNO;
    default:
        return false;
    }
}

bool session_parse_exit(struct span body, struct frame_exit *exit)
{
    struct reader reader = reader_of(body);
    exit->cause = reader_u32(&reader);
    exit->value = reader_u32(&reader);
    return reader_done(&reader) && exit_is_possible(*exit);
}

static bool note_exit(struct broker *broker, struct reader *body)
{
    struct broker_end end = {.cause = BROKER_END_EXIT};
    if (!session_parse_exit(body->rest, &end.exit))
        return false;
    if (!linger_holds_exit(broker))
        broker_stop(broker, &end);
    return true;
}

/* False for a frame that no guest may send. */
static bool handle_frame(struct broker *broker, uint32_t type, struct reader *body)
{
    switch (type) {
    case FRAME_STDOUT:
        deliver(broker, &broker->session.output, body);
        return true;
    case FRAME_STDERR:
        deliver(broker, &broker->session.errors, body);
        return true;
    case FRAME_MISSING_CALL:
        return note_missing_call(broker, body);
    case FRAME_OOM_KILL:
        note_kill(broker, body->rest);
        return true;
    case FRAME_QUIESCED:
        return quiesce_hear(broker, body);
    case FRAME_EXIT:
        return note_exit(broker, body);
    default:
        return false;
    }
}

static size_t serve_frame(struct connection *connection, struct span input)
{
    struct frame frame;
    enum frame_state state = frame_read(input, &frame);
    if (state == FRAME_IS_PARTIAL)
        return 0;
    if (state == FRAME_IS_WHOLE &&
        handle_frame(connection->broker, frame.type, &(struct reader){.rest = frame.body}))
        return connection->paused ? 0 : frame.whole.length;
    broker_violation(connection->broker, "a bad frame of type %u and %u bytes", frame.type,
                     frame.length);
    return 0;
}

static void session_closed(struct connection *connection)
{
    struct broker_end end = {.cause = BROKER_END_HANGUP};
    error_set(&end.error, ERROR_INTERNAL, "the guest stopped without saying how the agent ended");
    connection->broker->session.connection = NULL;
    broker_stop(connection->broker, &end);
}

static const struct service session_service = {
    .input_limit = CONNECTION_MAX_MESSAGE,
    .serve = serve_frame,
    .close = session_closed,
};

int session_accept(struct connection *connection, struct span body)
{
    (void)body;
    struct session *session = &connection->broker->session;
    session->connection = connection;
    connection->service = &session_service;

    uint64_t now = clock_wall();
    struct buffer *output = connection_output(connection);
    frame_put(output, FRAME_CLOCK, span_of(&now, sizeof now), (struct span){0});
    buffer_put(output, buffer_span(&session->waiting));
    buffer_release(&session->waiting);
    return 0;
}

bool session_open(struct session *session, const struct broker_options *options,
                  struct error *error)
{
    *session = (struct session){
        .output = {.session = session, .type = FRAME_STDOUT},
        .errors = {.session = session, .type = FRAME_STDERR},
        .capture_limit = options->capture_limit,
        .store_output = options->store_output,
    };
    stream_open(&session->output.stream, options->stdout_fd, output_ready);
    stream_open(&session->errors.stream, options->stderr_fd, output_ready);
    session->output.stream.may_drive_terminal = options->launch.terminal != NULL;
    session->errors.stream.may_drive_terminal = options->launch.terminal != NULL;
    return description_put(&session->waiting, options, error);
}

void session_close(struct session *session, struct loop *loop)
{
    stream_close(&session->output.stream, loop);
    stream_close(&session->errors.stream, loop);
    buffer_release(&session->output.captured);
    buffer_release(&session->errors.captured);
    buffer_release(&session->waiting);
}
