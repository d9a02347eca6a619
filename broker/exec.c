#include "broker/exec.h"

#include <errno.h>
#include <sys/socket.h>

#include "broker/description.h"
#include "broker/frame.h"
#include "broker/request.h"
#include "broker/state.h"
#include "guest/abi/exec.h"

/* Its own connection is closed, or about to be. */
static void end(struct exec *exec, const struct frame_exit *exit)
{
    struct broker *broker = exec->broker;
    struct exec **place = &broker->execs;
    while (*place != exec)
        place = &(*place)->next;
    *place = exec->next;
    broker->exec_count--;

    if (exec->connection)
        exec->connection->state = NULL;
    if (exec->input.connection)
        connection_drop(exec->input.connection);
    stream_close(&exec->input.stream, broker->loop);
    fd_release(&exec->input_socket);
    loop_unwatch(broker->loop, &exec->outlet);
    fd_release(&exec->outlet.fd);
    buffer_release(&exec->waiting);
    exec->ended(exec, exit);
}

static void outlet_ready(struct watch *watch, uint32_t events)
{
    (void)events;
    struct exec *exec = CONTAINER_OF(watch, struct exec, outlet);
    loop_unwatch(exec->broker->loop, watch);
    exec->connection->paused = false;
    connection_wake(exec->connection);
}

/* False if the operator is not ready for all of it: the frame is then served again. */
static bool pass_on(struct exec *exec, struct span frame)
{
    struct reader rest = reader_of(frame);
    reader_take(&rest, exec->written);
    ssize_t count =
        send(exec->outlet.fd, rest.rest.data, rest.rest.length, MSG_DONTWAIT | MSG_NOSIGNAL);
    exec->written += count > 0 ? (size_t)count : 0;
    bool has_gone = count < 0 && errno != EAGAIN;
    if (has_gone || exec->written == frame.length) {
        exec->written = 0;
        return true;
    }
    struct error error;
    exec->connection->paused = true;
    if (!loop_watch(exec->broker->loop, &exec->outlet, EPOLLOUT, &error))
        broker_fail(exec->broker, &error);
    return false;
}

static size_t serve_frame(struct connection *connection, struct span input)
{
    struct exec *exec = connection->state;
    struct frame frame;
    enum frame_state state = frame_read(input, &frame);
    if (state == FRAME_IS_PARTIAL)
        return 0;
    bool is_whole = state == FRAME_IS_WHOLE;
    struct frame_exit exit;
    if (is_whole && (frame.type == FRAME_STDOUT || frame.type == FRAME_STDERR)) {
        if (!pass_on(exec, frame.whole))
            return 0;
        stream_count(frame.type == FRAME_STDOUT ? &exec->output : &exec->errors, frame.body);
    } else if (is_whole && frame.type == FRAME_EXIT && session_parse_exit(frame.body, &exit)) {
        connection->closing = true;
        end(exec, &exit);
    } else {
        broker_violation(connection->broker, "a bad frame of type %u and %u bytes from a command",
                         frame.type, frame.length);
        return 0;
    }
    return frame.whole.length;
}

static void closed(struct connection *connection)
{
    if (connection->state)
        end(connection->state, NULL);
}

static const struct service exec_service = {
    .input_limit = CONNECTION_MAX_MESSAGE,
    .serve = serve_frame,
    .close = closed,
};

static struct exec *find(const struct broker *broker, struct span body)
{
    struct reader reader = reader_of(body);
    uint32_t number = reader_u32(&reader);
    struct exec *each = reader_done(&reader) ? broker->execs : NULL;
    while (each && each->number != number)
        each = each->next;
    return each;
}

int exec_accept(struct connection *connection, struct span body)
{
    struct exec *exec = find(connection->broker, body);
    if (!exec || exec->connection)
        return ENOENT;
    exec->connection = connection;
    connection->service = &exec_service;
    connection->state = exec;
    buffer_put(connection_output(connection), buffer_span(&exec->waiting));
    buffer_release(&exec->waiting);
    return 0;
}

int exec_accept_input(struct connection *connection, struct span body)
{
    struct exec *exec = find(connection->broker, body);
    if (!exec || exec->input_was_opened)
        return ENOENT;
    exec->input_was_opened = true;
    input_attach(&exec->input, connection);
    return 0;
}

bool exec_prepare(struct exec *exec, struct broker *broker,
                  const struct launch_description *command, int *input, int *outlet,
                  struct error *error)
{
    if (broker->exec_count == EXEC_MAX_RUNNING)
        return fail(error, ERROR_POLICY, "%d commands are running in it already; wait for one",
                    EXEC_MAX_RUNNING);
    if (!request_has_room(broker, EXEC_CONNECTIONS))
        return fail(error, ERROR_POLICY, "its agent has all the connections that a guest may have");
    AUTO_BUFFER struct buffer description = {0};
    if (!description_put_command(&description, command, error))
        return false;
    frame_put(&description, FRAME_START, (struct span){0}, (struct span){0});

    exec->broker = broker;
    exec->number = ++broker->last_exec;
    exec->waiting = TAKE(description);
    exec->input_socket = fd_take(input);
    input_open(&exec->input, exec->input_socket);
    exec->outlet = (struct watch){.fd = fd_take(outlet), .ready = outlet_ready};
    stream_open(&exec->output, -1, NULL);
    stream_open(&exec->errors, -1, NULL);
    exec->next = broker->execs;
    broker->execs = exec;
    broker->exec_count++;
    return true;
}

void exec_begin(struct exec *exec)
{
    session_send(&exec->broker->session, FRAME_EXEC, exec->number);
}

void exec_tell(struct exec *exec, enum frame_type type, struct span body)
{
    struct connection *connection = exec->connection;
    frame_put(connection ? connection_output(connection) : &exec->waiting, type, body,
              (struct span){0});
    if (connection)
        connection_wake(connection);
}

void exec_abandon(struct exec *exec)
{
    if (exec->connection)
        connection_drop(exec->connection);
    else
        end(exec, NULL);
}

void execs_stop(struct broker *broker)
{
    while (broker->execs)
        exec_abandon(broker->execs);
}
