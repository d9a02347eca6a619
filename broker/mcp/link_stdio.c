/* MCP's stdio transport, to a program in the host's jail: a message on each line. */
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "broker/mcp/conversation.h"
#include "broker/process/child.h"
#include "support/clock.h"
#include "support/text.h"

#define CHUNK (64 * KIB)
#define BUSY_BACKLOG (256 * KIB)
#define MAX_BACKLOG (2 * MCP_MAX_CLIENT_MESSAGE)
#define KEPT_ERRORS KIB
#define EXIT_GRACE SECOND

struct stdio_link {
    struct link link;
    struct child *child;
    struct watch input;
    struct watch output;
    struct watch errors;
    struct timer exit_grace;

    struct buffer backlog; /* for its input */
    struct buffer line;    /* of its output, so far */
    struct buffer last_errors;
    uint64_t error_bytes;
    bool is_finishing;
    bool has_ended;
    struct child_ending ending;
};

static struct stdio_link *stdio_link_of(const struct link *link)
{
    return CONTAINER_OF(link, struct stdio_link, link);
}

static struct broker *broker_of(const struct stdio_link *link)
{
    return link->link.conversation->broker;
}

static void await(struct stdio_link *link, struct watch *watch, uint32_t events)
{
    struct error error;
    if (watch->fd >= 0 && !loop_watch(broker_of(link)->loop, watch, events, &error))
        broker_fail(broker_of(link), &error);
}

static void shut(struct stdio_link *link, struct watch *watch)
{
    if (watch->fd >= 0)
        loop_unwatch(broker_of(link)->loop, watch);
    fd_release(&watch->fd);
}

/* Appends what the pipe holds, and closes it at its end. Returns how much that was. */
static size_t read_pipe(struct stdio_link *link, struct watch *watch, struct buffer *out)
{
    ssize_t count = read(watch->fd, buffer_reserve(out, CHUNK), CHUNK);
    if (count == 0 || (count < 0 && errno != EAGAIN && errno != EINTR))
        shut(link, watch);
    size_t length = count > 0 ? (size_t)count : 0;
    buffer_commit(out, length);
    return length;
}

/* For the operator alone: they may show the host's files, or the server's own secrets. */
static void show_last_errors(const struct stdio_link *link)
{
    struct reader lines = reader_of(buffer_span(&link->last_errors));
    while (!reader_done(&lines)) {
        AUTO_BUFFER struct buffer line = {0};
        text_put_safe(&line, text_trim(reader_until(&lines, '\n')));
        if (line.length > 0)
            server_complain(broker_of(link), link->link.conversation->server, buffer_string(&line));
    }
}

static struct error describe(const struct child_ending *ending)
{
    struct error cause = ending->error;
    if (ending->cause == CHILD_EXITED)
        error_set(&cause, ERROR_IO, "it exited with the status %d", ending->value);
    else if (ending->cause == CHILD_SIGNALLED)
        error_set(&cause, ERROR_IO, "it was killed by signal %d", ending->value);
    else if (ending->cause == CHILD_STOPPED)
        error_set(&cause, ERROR_IO, "it closed its standard input or output");
    return cause;
}

/* What it wrote before it exited still counts. */
static void settle(struct stdio_link *link)
{
    struct conversation *conversation = link->link.conversation;
    if (link->has_ended && link->ending.cause == CHILD_REVOKED) {
        conversation_end(conversation, ENDING_REVOKED, NULL);
    } else if (link->has_ended && link->output.fd < 0 && link->errors.fd < 0) {
        struct error cause = describe(&link->ending);
        bool has_run = link->ending.cause != CHILD_FAILED;
        conversation_end(conversation, has_run ? ENDING_SERVER_ENDED : ENDING_NOT_STARTED, &cause);
    }
    conversation_adjust(conversation);
}

static void on_ended(void *owner, const struct child_ending *ending)
{
    struct stdio_link *link = owner;
    link->has_ended = true;
    link->ending = *ending;
    settle(link);
}

static void on_no_exit(struct timer *timer)
{
    child_stop(CONTAINER_OF(timer, struct stdio_link, exit_grace)->child);
}

/* A server that lacks either stream is of no use. Most likely it is exiting. */
static void expect_exit(struct stdio_link *link)
{
    loop_arm(broker_of(link)->loop, &link->exit_grace, clock_monotonic() + EXIT_GRACE);
}

static void on_errors(struct watch *watch, uint32_t events)
{
    (void)events;
    struct stdio_link *link = CONTAINER_OF(watch, struct stdio_link, errors);
    struct buffer *kept = &link->last_errors;
    size_t length = read_pipe(link, watch, kept);
    link->error_bytes += length;
    if (kept->length > KEPT_ERRORS)
        buffer_drop_front(kept, kept->length - KEPT_ERRORS);
    if (!conversation_allow_chatter(link->link.conversation, length) || watch->fd < 0)
        settle(link);
}

static void on_output(struct watch *watch, uint32_t events)
{
    (void)events;
    struct stdio_link *link = CONTAINER_OF(watch, struct stdio_link, output);
    AUTO_BUFFER struct buffer chunk = {0};
    read_pipe(link, watch, &chunk);
    for (struct reader rest = reader_of(buffer_span(&chunk)); !reader_done(&rest);) {
        size_t left = rest.rest.length;
        struct span part = reader_until(&rest, '\n');
        buffer_put(&link->line, part);
        if (link->line.length > LINK_MAX_MESSAGE) {
            struct error cause;
            error_set(&cause, ERROR_IO, "it sent a line of more than %zu MiB",
                      LINK_MAX_MESSAGE / MIB);
            conversation_end(link->link.conversation, ENDING_BAD_MESSAGE, &cause);
        } else if (part.length < left) {
            filter_from_server(link->link.conversation, buffer_span(&link->line));
            buffer_release(&link->line);
        }
    }
    if (watch->fd < 0)
        expect_exit(link);
    settle(link);
}

static void write_backlog(struct stdio_link *link)
{
    struct buffer *backlog = &link->backlog;
    ssize_t count = backlog->length ? write(link->input.fd, backlog->data, backlog->length) : 0;
    bool is_broken = count < 0 && errno != EAGAIN && errno != EINTR;
    if (count > 0)
        buffer_drop_front(backlog, (size_t)count);
    if (is_broken)
        expect_exit(link);
    if (is_broken || backlog->length == 0)
        buffer_release(backlog);
    if (is_broken || (backlog->length == 0 && link->is_finishing))
        shut(link, &link->input);
    await(link, &link->input, backlog->length ? EPOLLOUT : 0);
}

static void on_input(struct watch *watch, uint32_t events)
{
    (void)events;
    struct stdio_link *link = CONTAINER_OF(watch, struct stdio_link, input);
    write_backlog(link);
    settle(link);
}

static struct link *open_link(struct conversation *conversation, struct error *error)
{
    const struct mcp_server *server = conversation->server;
    AUTO_FREE struct stdio_link *link = memory_new(1, sizeof *link);
    struct child_options options = {
        .program = server->program,
        .arguments = server->arguments,
        .capability = conversation->connection->opened_under,
        .without_folders = conversation->connection->delegated != NULL,
        .ended = on_ended,
        .owner = link,
    };
    struct child_pipes pipes;
    link->child = child_start(conversation->broker, &options, &pipes, error);
    if (!link->child)
        return NULL;
    link->link = (struct link){.kind = &link_stdio, .conversation = conversation};
    link->input = (struct watch){.fd = pipes.input, .ready = on_input};
    link->output = (struct watch){.fd = pipes.output, .ready = on_output};
    link->errors = (struct watch){.fd = pipes.errors, .ready = on_errors};
    link->exit_grace.expired = on_no_exit;
    await(link, &link->output, EPOLLIN);
    await(link, &link->errors, EPOLLIN);
    return &TAKE(link)->link;
}

static bool send_message(struct link *base, struct span message, uint64_t number,
                         struct error *error)
{
    (void)number;
    struct stdio_link *link = stdio_link_of(base);
    if (link->backlog.length > MAX_BACKLOG)
        return fail(error, ERROR_IO, "it goes on asking, and does not read the answers");
    if (link->input.fd >= 0) {
        buffer_put(&link->backlog, message);
        buffer_put_u8(&link->backlog, '\n');
        write_backlog(link);
    }
    return true;
}

static bool is_busy(const struct link *link)
{
    return stdio_link_of(link)->backlog.length > BUSY_BACKLOG;
}

static void pause_link(struct link *base, bool paused)
{
    struct stdio_link *link = stdio_link_of(base);
    await(link, &link->output, paused ? 0 : EPOLLIN);
}

static bool finish(struct link *base)
{
    struct stdio_link *link = stdio_link_of(base);
    link->is_finishing = true;
    write_backlog(link);
    return true;
}

static void close_link(struct link *base, cJSON *outcome)
{
    struct stdio_link *link = stdio_link_of(base);
    enum ending ending = base->conversation->ending;
    if (ending != ENDING_CLOSED && ending != ENDING_REVOKED)
        show_last_errors(link);
    if (link->has_ended)
        child_ending_describe(&link->ending, outcome);
    json_add_u64(outcome, "stderr_bytes", link->error_bytes);
    child_release(&link->child);
    loop_disarm(broker_of(link)->loop, &link->exit_grace);
    shut(link, &link->input);
    shut(link, &link->output);
    shut(link, &link->errors);
    buffer_release(&link->backlog);
    buffer_release(&link->line);
    buffer_release(&link->last_errors);
    free(link);
}

const struct link_kind link_stdio = {open_link,  send_message, is_busy,
                                     pause_link, finish,       close_link};
