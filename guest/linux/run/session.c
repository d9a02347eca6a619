#include "guest/linux/run/session.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include "guest/linux/run/precedence.h"

/* With its header, a frame fills one vsock packet. */
#define LONGEST_OUTPUT (64 * KIB - sizeof(struct frame_header))
/* FIONREAD misses what a pty has not yet moved to its master's queue. It holds less than this. */
#define MOST_IN_A_TERMINAL (128 * KIB)

/* Makes one frame. False if there was nothing to read. */
static bool collect(struct output *output)
{
    static uint8_t bytes[LONGEST_OUTPUT];
    if (output->watch.fd < 0 || !output->left)
        return false;
    ssize_t count = read(output->watch.fd, bytes, size_min(sizeof bytes, output->left));
    if (count == 0 || (count < 0 && errno != EAGAIN))
        watch_close(&output->watch);
    if (count <= 0)
        return false;
    output->left -= (size_t)count;
    frame_put(&output->session->unsent, output->type, span_of(bytes, (size_t)count));
    return true;
}

static size_t unread(const struct output *output)
{
    int count = 0;
    ioctl(output->watch.fd, FIONREAD, &count);
    return (size_t)count;
}

static bool collect_any(struct session *session)
{
    return collect(&session->outputs[0]) || collect(&session->outputs[1]);
}

/* If the host has gone, reading finds that out. */
static void send_some(struct session *session)
{
    if (!write_some(session->host.fd, &session->unsent))
        buffer_truncate(&session->unsent, 0);
}

/* Output is read only while the host keeps up, so a slow reader slows the process. */
static void proceed(struct session *session)
{
    send_some(session);
    while (session->end.cause && !session->has_sent_end && !session->unsent.length) {
        session->has_sent_end = !collect_any(session);
        if (session->has_sent_end)
            frame_put(&session->unsent, FRAME_EXIT, span_of(&session->end, sizeof session->end));
        send_some(session);
    }
    bool is_behind = session->unsent.length > 0;
    watch_for(&session->host, EPOLLIN | (is_behind ? EPOLLOUT : 0));
    for (struct output *output = session->outputs; output < session->outputs + OUTPUT_COUNT;
         output++)
        watch_for(&output->watch, is_behind || session->end.cause ? 0 : EPOLLIN);
    if (session->has_sent_end && !is_behind)
        session->on_over(session);
}

static void on_output(struct watch *watch, uint32_t events)
{
    (void)events;
    struct output *output = CONTAINER_OF(watch, struct output, watch);
    struct output *earlier = &output->session->outputs[0];
    for (size_t due = output == earlier ? 0 : unread(earlier); due > 0 && collect(earlier);)
        due -= size_min(due, LONGEST_OUTPUT);
    collect(output);
    proceed(output->session);
}

static void close_output(struct session *session, uint32_t type)
{
    for (struct output *output = session->outputs; output < session->outputs + OUTPUT_COUNT;
         output++) {
        if (output->type == type)
            watch_close(&output->watch);
    }
    /* Closing the master's other descriptor too hangs the terminal up. */
    if (session->input.is_terminal && type == FRAME_STDOUT)
        input_close(&session->input);
}

void session_obey(struct session *session, const struct frame *frame)
{
    struct reader fields = frame_fields(frame);
    if (frame->type == FRAME_SIGNAL) {
        if (session->process.id)
            kill(session->process.id, (int)reader_u32(&fields));
    } else if (frame->type == FRAME_OUTPUT_CLOSED) {
        close_output(session, reader_u32(&fields));
    } else if (frame->type == FRAME_RESIZE || frame->type == FRAME_TERMINAL) {
        struct winsize size;
        reader_copy(&fields, &size, sizeof size);
        ioctl(session->input.sink.fd, TIOCSWINSZ, &size);
    } else if (session->on_frame) {
        session->on_frame(frame);
    }
}

static void on_host(struct watch *watch, uint32_t events)
{
    struct session *session = CONTAINER_OF(watch, struct session, host);
    if (events != EPOLLOUT) {
        AUTO_FRAME struct frame frame = {0};
        if (!frame_receive(watch->fd, &frame)) {
            session->on_over(session);
            return;
        }
        session_obey(session, &frame);
    }
    proceed(session);
}

void session_move(struct session *session, int connection)
{
    watch_close(&session->host);
    session->host.fd = connection;
    host_set_blocking(connection, false);
    watch_for(&session->host, EPOLLIN);
}

void session_open(struct session *session, int connection)
{
    session->host = (struct watch){.fd = -1, .ready = on_host};
    session->process.failure = -1;
    input_open(&session->input, -1, -1, false);
    for (struct output *output = session->outputs; output < session->outputs + OUTPUT_COUNT;
         output++) {
        *output = (struct output){{.fd = -1, .ready = on_output}, session, FRAME_STDOUT, SIZE_MAX};
    }
    session->outputs[1].type = FRAME_STDERR;
    session_move(session, connection);
}

void session_close(struct session *session)
{
    watch_close(&session->host);
    buffer_release(&session->unsent);
    fd_release(&session->process.failure);
    input_close(&session->input);
    for (struct output *output = session->outputs; output < session->outputs + OUTPUT_COUNT;
         output++)
        watch_close(&output->watch);
}

/* Init's end does not block. The process's does. */
static int open_pipe(int *reading, int *writing, const int *ours)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return errno;
    *reading = ends[0];
    *writing = ends[1];
    return errno_of(fcntl(*ours, F_SETFL, O_NONBLOCK));
}

static int start_on_pipes(struct session *session, struct description *description)
{
    struct input *input = &session->input;
    int *out = &session->outputs[0].watch.fd;
    int *err = &session->outputs[1].watch.fd;
    AUTO_FD int far_out = -1;
    AUTO_FD int far_err = -1;
    int error = open_pipe(&input->far_end, &input->sink.fd, &input->sink.fd)
                    ?: open_pipe(out, &far_out, out)
                    ?: open_pipe(err, &far_err, err);
    if (error)
        return error;
    precedence_watch(*err);
    return process_start(&session->process, description, (int[]){input->far_end, far_out, far_err});
}

/* The input keeps the pty's far end open, so the master never reads as hung up. */
static int start_on_terminal(struct session *session, struct description *description)
{
    int master = open("/dev/ptmx", O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);
    session->outputs[0].watch.fd = master;
    if (master < 0 || ioctl(master, TIOCSPTLCK, &(int){0}) < 0)
        return errno;
    int far_end = ioctl(master, TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC);
    input_open(&session->input, fcntl(master, F_DUPFD_CLOEXEC, 0), far_end, true);
    struct termios settings;
    if (session->input.sink.fd < 0 || far_end < 0 || tcgetattr(far_end, &settings) < 0)
        return errno;
    settings.c_iflag |= IUTF8;
    return errno_of(tcsetattr(far_end, TCSANOW, &settings))
               ?: errno_of(ioctl(master, TIOCSWINSZ, &description->window))
               ?: process_start(&session->process, description, (int[]){far_end, far_end, far_end});
}

int session_start(struct session *session, struct description *description)
{
    int error = description->has_terminal ? start_on_terminal(session, description)
                                          : start_on_pipes(session, description);
    proceed(session);
    return error;
}

void session_send(struct session *session, enum frame_type type, struct span body)
{
    if (session->has_sent_end)
        return;
    frame_put(&session->unsent, type, body);
    watch_for(&session->host, EPOLLIN | EPOLLOUT);
}

int session_flush(struct session *session, uint64_t deadline)
{
    while (session->unsent.length || collect_any(session)) {
        if (!await_ready(session->host.fd, POLLOUT, deadline))
            return ETIMEDOUT;
        send_some(session);
    }
    return 0;
}

void session_end(struct session *session, struct frame_exit end)
{
    session->end = end;
    /* A child that still holds the stream must not put the end off for ever. */
    for (struct output *output = session->outputs; output < session->outputs + OUTPUT_COUNT;
         output++) {
        output->left = session->input.is_terminal ? MOST_IN_A_TERMINAL : unread(output);
    }
    proceed(session);
}
