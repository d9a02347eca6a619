#include "cli/exec_attach.h"

#include <errno.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include "broker/stream.h"
#include "cli/cli.h"
#include "partition/ending.h"
#include "partition/signals.h"
#include "support/clock.h"

#define CHUNK (64 * KIB)

struct attachment {
    const struct exec_link *link;
    struct loop loop;
    struct terminal terminal;
    struct watch signals;
    uint64_t stop_time; /* of the first signal that asked for an end, or 0 */

    struct stream input;
    struct watch inlet;
    struct buffer unsent;

    struct watch outlet;
    struct buffer frames;
    size_t written; /* of the first one's body */
    struct stream outputs[FRAME_STDERR - FRAME_STDOUT + 1];
    bool is_closed[FRAME_STDERR - FRAME_STDOUT + 1];

    struct watch control; /* heard once all output is written */
    bool is_over;
    bool was_cut_short;
    int status;
    struct error error; /* its text is empty unless there is something to say */
};

static void attachment_release(struct attachment *self)
{
    terminal_close(&self->terminal, self->was_cut_short);
    stream_close(&self->input, &self->loop);
    for (size_t i = 0; i < COUNT_OF(self->outputs); i++)
        stream_close(&self->outputs[i], &self->loop);
    fd_release(&self->signals.fd);
    buffer_release(&self->unsent);
    buffer_release(&self->frames);
    loop_close(&self->loop);
}

static void await(struct attachment *self, struct watch *watch, uint32_t events)
{
    if (!loop_watch(&self->loop, watch, events, &self->error))
        self->is_over = true;
}

static void tell(const struct attachment *self, enum frame_type type, struct span body)
{
    AUTO_PACKET struct packet packet = {.head = json_new_object()};
    json_add_u64(packet.head, "frame", type);
    buffer_put(&packet.body, body);
    /* A supervisor that has gone is found out by reading. */
    int unheard = packet_send(self->link->control, &packet);
    (void)unheard;
}

static void move_input(struct attachment *self)
{
    struct buffer *unsent = &self->unsent;
    await(self, &self->input.watch, 0);
    if (unsent->length == 0) {
        await(self, &self->inlet, 0);
        ssize_t count = stream_read(&self->input, buffer_reserve(unsent, CHUNK), CHUNK);
        if (count > 0) {
            buffer_commit(unsent, (size_t)count);
        } else if (count == 0) {
            shutdown(self->inlet.fd, SHUT_WR);
        } else if (errno == EAGAIN) {
            await(self, &self->input.watch, EPOLLIN);
        } else {
            error_set_errno(&self->error, "cannot read standard input");
            self->is_over = true;
        }
        if (count <= 0)
            return;
    }
    ssize_t sent = send(self->inlet.fd, unsent->data, unsent->length, MSG_NOSIGNAL);
    if (sent > 0)
        buffer_drop_front(unsent, (size_t)sent);
    await(self, &self->inlet, sent > 0 || errno == EAGAIN ? EPOLLOUT : 0);
}

static void on_input(struct watch *watch, uint32_t events)
{
    (void)events;
    move_input(CONTAINER_OF(watch, struct attachment, input.watch));
}

static void on_inlet(struct watch *watch, uint32_t events)
{
    (void)events;
    move_input(CONTAINER_OF(watch, struct attachment, inlet));
}

/* False if its reader is not ready for all of it. */
static bool write_body(struct attachment *self, uint32_t type, struct reader *body)
{
    size_t index = type == FRAME_STDERR;
    struct stream *output = &self->outputs[index];
    await(self, &output->watch, 0);
    reader_take(body, self->written);
    while (body->rest.length > 0 && !self->is_closed[index]) {
        ssize_t count = stream_write(output, body->rest);
        if (count >= 0) {
            reader_take(body, (size_t)count);
            self->written += (size_t)count;
        } else if (errno == EPIPE) {
            self->is_closed[index] = true;
            tell(self, FRAME_OUTPUT_CLOSED, span_of(&type, sizeof type));
        } else if (errno == EAGAIN) {
            await(self, &output->watch, EPOLLOUT);
            return false;
        } else {
            error_set_errno(&self->error, "cannot write the command's output");
            self->is_over = true;
            return false;
        }
    }
    self->written = 0;
    return true;
}

static void write_frames(struct attachment *self)
{
    struct reader frames = reader_of(buffer_span(&self->frames));
    bool has_room = true;
    while (has_room) {
        struct reader frame = frames;
        uint32_t type = reader_u32(&frame);
        struct reader body = reader_of(reader_take_counted(&frame));
        if (frame.failed)
            break;
        has_room = write_body(self, type, &body);
        if (has_room)
            frames = frame;
    }
    buffer_drop_front(&self->frames, self->frames.length - frames.rest.length);
    await(self, &self->outlet, has_room ? EPOLLIN : 0);
}

static void on_output_room(struct watch *watch, uint32_t events)
{
    (void)events;
    write_frames(CONTAINER_OF(watch, struct attachment, outputs[0].watch));
}

static void on_errors_room(struct watch *watch, uint32_t events)
{
    (void)events;
    write_frames(CONTAINER_OF(watch, struct attachment, outputs[1].watch));
}

static void on_outlet(struct watch *watch, uint32_t events)
{
    (void)events;
    struct attachment *self = CONTAINER_OF(watch, struct attachment, outlet);
    ssize_t count = recv(watch->fd, buffer_reserve(&self->frames, CHUNK), CHUNK, 0);
    if (count > 0) {
        buffer_commit(&self->frames, (size_t)count);
        write_frames(self);
    } else if (count == 0 || errno != EAGAIN) {
        await(self, watch, 0);
        await(self, &self->control, EPOLLIN);
    }
}

static void on_result(struct watch *watch, uint32_t events)
{
    (void)events;
    struct attachment *self = CONTAINER_OF(watch, struct attachment, control);
    AUTO_PACKET struct packet result = {0};
    int status = packet_receive(watch->fd, &result);
    /* A supervisor that closes with a resize unread gives a reset first, and then its answer. */
    if (status == ECONNRESET)
        status = packet_receive(watch->fd, &result);
    uint64_t code;
    self->is_over = status != EAGAIN;
    if (status == 0 && json_get_u64(result.head, "exit_code", &code)) {
        self->status = (int)code;
        self->was_cut_short = !json_string_is(result.head, "status", "exited");
        error_set(&self->error, ERROR_IO, "%s", json_get_text(result.head, "message"));
    } else if (self->is_over) {
        error_set(&self->error, ERROR_IO, "the partition's supervisor died, and the command too");
    }
}

/* As for `rvm run`: the first is the command's to act on, and a second ends the waiting. */
static void on_signal(struct watch *watch, uint32_t events)
{
    (void)events;
    struct attachment *self = CONTAINER_OF(watch, struct attachment, signals);
    struct signalfd_siginfo received;
    if (read(watch->fd, &received, sizeof received) != sizeof received)
        return;
    uint32_t number = received.ssi_signo;
    bool asks_for_end = number != SIGUSR1 && number != SIGUSR2;
    if (!asks_for_end || !self->stop_time) {
        tell(self, FRAME_SIGNAL, span_of(&number, sizeof number));
        if (asks_for_end)
            self->stop_time = clock_monotonic();
    } else if (clock_monotonic() - self->stop_time > SIGNALS_ECHO) {
        self->status = EXIT_SIGNAL_BASE + (int)number;
        self->is_over = true;
    }
}

static void on_resize(struct terminal *terminal, struct frame_window window)
{
    tell(CONTAINER_OF(terminal, struct attachment, terminal), FRAME_RESIZE,
         span_of(&window, sizeof window));
}

static bool start(struct attachment *self, struct error *error)
{
    const struct exec_link *link = self->link;
    signals_hold();
    self->signals.fd = signals_open(error);
    if (self->signals.fd < 0 || !loop_open(&self->loop, error) ||
        !loop_watch(&self->loop, &self->signals, EPOLLIN, error) ||
        !loop_watch(&self->loop, &self->outlet, EPOLLIN, error))
        return false;
    if (link->has_terminal &&
        !((!link->passes_input || terminal_claim_keys(&self->terminal, error)) &&
          terminal_start(&self->terminal, &self->loop, error)))
        return false;
    /* At a terminal that nobody types at, a program waits: it is not given an end of input. */
    if (!link->passes_input && !link->has_terminal)
        shutdown(link->input, SHUT_WR);
    return !link->passes_input || loop_watch(&self->loop, &self->inlet, EPOLLOUT, error);
}

bool exec_attach(const struct exec_link *link, int *status, struct error *error)
{
    AUTO(attachment_release)
    struct attachment self = {
        .link = link,
        .loop.epoll = -1,
        .terminal.resized = on_resize,
        .signals = {.fd = -1, .ready = on_signal},
        .inlet = {.fd = link->input, .ready = on_inlet},
        .outlet = {.fd = link->outlet, .ready = on_outlet},
        .control = {.fd = link->control, .ready = on_result},
        .was_cut_short = true,
        .status = EXIT_RVM_FAILED,
    };
    stream_open(&self.input, STDIN_FILENO, on_input);
    stream_open(&self.outputs[0], STDOUT_FILENO, on_output_room);
    stream_open(&self.outputs[1], STDERR_FILENO, on_errors_room);
    for (size_t i = 0; i < COUNT_OF(self.outputs); i++)
        self.outputs[i].may_drive_terminal = link->has_terminal;
    bool healthy = start(&self, error);
    while (healthy && !self.is_over)
        healthy = loop_turn(&self.loop, error);
    terminal_close(&self.terminal, self.was_cut_short);
    if (self.error.text[0])
        cli_complain(&self.error);
    *status = self.status;
    return healthy;
}
