#include "guest/micro/host/stdio.h"

#include <sys/ioctl.h>

#include "guest/micro/fs/fd.h"
#include "guest/micro/host/session.h"
#include "guest/micro/process/signal.h"

struct stream {
    struct file file;
    struct session *session;
    enum frame_type type; /* of an output */
};

static struct stream *stream_of(struct file *file)
{
    return CONTAINER_OF(file, struct stream, file);
}

static size_t input_unread(const struct session *session)
{
    return session->kept_input.length + (session->input ? vsock_unread(session->input) : 0);
}

static bool input_has_ended(const struct session *session)
{
    return !session->input || vsock_has_ended(session->input);
}

static int await_change(struct file *file)
{
    return file->flags & O_NONBLOCK ? -EAGAIN : wait_on(file->changes, FOREVER);
}

/* Opened at first use, so that an agent that never reads leaves the operator's input alone. */
static long read_input(struct file *file, struct io *io, uint64_t *position)
{
    (void)position;
    struct session *session = stream_of(file)->session;
    int result = session_open_input(session);
    while (result == 0 && io->left && !input_unread(session) && !input_has_ended(session))
        result = await_change(file) ?: session_open_input(session);
    if (result || !session->input)
        return result;
    if (session->kept_input.length)
        return backlog_receive(&session->kept_input, io);
    long count = vsock_receive(session->input, io);
    session->input_taken += count > 0 ? (uint64_t)count : 0;
    return count;
}

static unsigned poll_input(struct file *file)
{
    struct session *session = stream_of(file)->session;
    if (session_open_input(session) < 0)
        return POLLERR;
    return (input_unread(session) ? POLLIN | POLLRDNORM : 0) |
           (input_has_ended(session) ? POLLHUP : 0);
}

static long control_input(struct file *file, unsigned request, user_address argument)
{
    if (request != FIONREAD)
        return -ENOTTY;
    struct session *session = stream_of(file)->session;
    int unread = session_open_input(session) == 0 ? (int)input_unread(session) : 0;
    return user_write(argument, &unread, sizeof unread);
}

static long write_output(struct file *file, struct io *io, uint64_t *position)
{
    (void)position;
    const struct stream *stream = stream_of(file);
    long total = 0;
    while (io->left) {
        long result = session_output_room(stream->session, stream->type);
        if (result >= 0)
            result =
                result ? session_output(stream->session, stream->type, io) : await_change(file);
        if (result == -EPIPE)
            signal_raise(SIGPIPE);
        if (result < 0)
            return total ?: result;
        total += result;
    }
    return total;
}

static unsigned poll_output(struct file *file)
{
    long room = session_output_room(stream_of(file)->session, stream_of(file)->type);
    return (room ? POLLOUT | POLLWRNORM : 0) | (room < 0 ? POLLERR : 0);
}

static void release(struct file *file)
{
    session_drop(stream_of(file)->session);
}

static struct stream *install(struct session *session, const struct file_operations *operations,
                              int access, struct relay *relay)
{
    struct stream *stream = file_new(sizeof *stream, operations, access);
    stream->file.changes = &relay->changes;
    stream->session = session;
    session->references++;
    fd_install(&stream->file, false);
    return stream;
}

void stdio_install(struct session *session)
{
    static const struct file_operations input = {
        .kind = "pipe",
        .mode = S_IFIFO,
        .read = read_input,
        .poll = poll_input,
        .ioctl = control_input,
        .release = release,
    };
    static const struct file_operations output = {
        .kind = "pipe",
        .mode = S_IFIFO,
        .write = write_output,
        .poll = poll_output,
        .release = release,
    };
    install(session, &input, O_RDONLY, &session->input_relay);
    install(session, &output, O_WRONLY, &session->output_relay)->type = FRAME_STDOUT;
    install(session, &output, O_WRONLY, &session->output_relay)->type = FRAME_STDERR;
}
