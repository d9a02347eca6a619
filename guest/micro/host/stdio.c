#include "guest/micro/host/stdio.h"

#include <sys/ioctl.h>

#include "guest/micro/fs/file.h"
#include "guest/micro/host/channel.h"
#include "guest/micro/host/session.h"
#include "guest/micro/process/signal.h"

struct output {
    struct file file;
    enum frame_type stream;
};

static struct connection *input;
static struct wait_queue input_changes;

static void pass_on_changes(struct waiter *waiter, unsigned events)
{
    (void)waiter;
    wait_queue_wake(&input_changes, events & POLLIN);
}

/* Opened at first use, so that an agent that never reads leaves the operator's input alone. */
static int open_input(void)
{
    static struct waiter relay = {.notify = pass_on_changes};
    if (input)
        return 0;
    int result = channel_open(CHANNEL_STDIN, NULL, 0, &input);
    if (result == 0)
        wait_queue_join(vsock_changes(input), &relay);
    return result;
}

static int await_change(struct file *file)
{
    return file->flags & O_NONBLOCK ? -EAGAIN : wait_on(file->changes, FOREVER);
}

static long read_input(struct file *file, struct io *io, uint64_t *position)
{
    (void)position;
    int result = open_input();
    while (result == 0 && io->left && !vsock_unread(input) && !vsock_has_ended(input))
        result = await_change(file);
    return result ?: vsock_receive(input, io);
}

static unsigned poll_input(struct file *file)
{
    (void)file;
    if (open_input() < 0)
        return POLLERR;
    return (vsock_unread(input) ? POLLIN | POLLRDNORM : 0) | (vsock_has_ended(input) ? POLLHUP : 0);
}

static long control_input(struct file *file, unsigned request, user_address argument)
{
    (void)file;
    if (request != FIONREAD)
        return -ENOTTY;
    int unread = open_input() == 0 ? (int)vsock_unread(input) : 0;
    return user_write(argument, &unread, sizeof unread);
}

static long write_output(struct file *file, struct io *io, uint64_t *position)
{
    (void)position;
    enum frame_type stream = CONTAINER_OF(file, struct output, file)->stream;
    long total = 0;
    while (io->left) {
        long room = session_output_room(stream);
        long result = room < 0 ? room : room ? session_output(stream, io) : await_change(file);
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
    long room = session_output_room(CONTAINER_OF(file, struct output, file)->stream);
    return (room ? POLLOUT | POLLWRNORM : 0) | (room < 0 ? POLLERR : 0);
}

static void install_output(enum frame_type stream)
{
    static const struct file_operations operations = {
        .kind = "pipe",
        .mode = S_IFIFO,
        .write = write_output,
        .poll = poll_output,
    };
    struct output *output = file_new(sizeof *output, &operations, O_WRONLY);
    output->file.changes = session_changes();
    output->stream = stream;
    fd_install(&output->file, false);
}

void stdio_install(void)
{
    static const struct file_operations operations = {
        .kind = "pipe",
        .mode = S_IFIFO,
        .read = read_input,
        .poll = poll_input,
        .ioctl = control_input,
    };
    struct file *file = file_new(sizeof *file, &operations, O_RDONLY);
    file->changes = &input_changes;
    fd_install(file, false);
    install_output(FRAME_STDOUT);
    install_output(FRAME_STDERR);
}
