#include "guest/linux/run/input.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include "guest/linux/fs/paths.h"
#include "guest/linux/host.h"

#define CHUNK (64 * KIB)

/* In the middle of a line, the first VEOF only sends that line. */
static void type_end(struct input *input)
{
    struct termios settings;
    if (tcgetattr(input->far_end, &settings) < 0)
        return;
    if (input->is_mid_line && (settings.c_lflag & ICANON))
        buffer_put_u8(&input->kept, settings.c_cc[VEOF]);
    buffer_put_u8(&input->kept, settings.c_cc[VEOF]);
}

static void end_source(struct input *input)
{
    watch_close(&input->source);
    if (input->is_terminal)
        type_end(input);
}

static void receive(struct input *input)
{
    uint8_t *bytes = buffer_reserve(&input->kept, CHUNK);
    ssize_t count = read(input->source.fd, bytes, CHUNK);
    if (count > 0) {
        buffer_commit(&input->kept, (size_t)count);
        input->received += (size_t)count;
        input->is_mid_line = bytes[count - 1] != '\n' && bytes[count - 1] != '\r';
    } else if (count == 0 || errno != EAGAIN) {
        end_source(input);
    }
}

static void deliver(struct input *input)
{
    if (!write_some(input->sink.fd, &input->kept))
        buffer_truncate(&input->kept, 0);
    if (!input->kept.length && input->source.fd < 0 && !input->is_terminal)
        watch_close(&input->sink);
    watch_for(&input->source, input->kept.length ? 0 : EPOLLIN);
    watch_for(&input->sink, input->kept.length ? EPOLLOUT : 0);
}

static void on_source(struct watch *watch, uint32_t events)
{
    (void)events;
    struct input *input = CONTAINER_OF(watch, struct input, source);
    receive(input);
    deliver(input);
}

static void on_sink(struct watch *watch, uint32_t events)
{
    (void)events;
    deliver(CONTAINER_OF(watch, struct input, sink));
}

void input_open(struct input *input, int sink, int far_end, bool is_terminal)
{
    *input = (struct input){
        .source = {.fd = -1, .ready = on_source},
        .sink = {.fd = sink, .ready = on_sink},
        .far_end = far_end,
        .is_terminal = is_terminal,
    };
}

void input_close(struct input *input)
{
    watch_close(&input->source);
    watch_close(&input->sink);
    fd_release(&input->far_end);
    buffer_release(&input->kept);
}

void input_connect(struct input *input, int source)
{
    watch_close(&input->source);
    if (input->sink.fd < 0)
        input->sink.fd = path_reopen(input->far_end, O_WRONLY | O_NONBLOCK);
    input->source.fd = source;
    input->received = 0;
    if (source < 0)
        end_source(input);
    else
        host_set_blocking(source, false);
    deliver(input);
}

int input_gather(struct input *input, uint64_t total, uint64_t deadline)
{
    int error = 0;
    while (!error && input->source.fd >= 0 && input->received < total) {
        if (await_ready(input->source.fd, POLLIN, deadline))
            receive(input);
        else
            error = ETIMEDOUT;
    }
    deliver(input);
    return error;
}

void input_discard(struct input *input)
{
    if (input->is_terminal) {
        tcflush(input->far_end, TCIFLUSH);
    } else {
        AUTO_FD int pipe = path_reopen(input->far_end, O_RDONLY | O_NONBLOCK);
        while (read(pipe, buffer_reserve(&input->kept, CHUNK), CHUNK) > 0) {
        }
    }
    buffer_truncate(&input->kept, 0);
}
