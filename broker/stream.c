#include "broker/stream.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/major.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "support/descriptor.h"

/* A terminal that polls as writable has about this much room; a pipe has PIPE_BUF. */
#define TERMINAL_ROOM 256
#define SHOWN_AT_ONCE (4 * KIB)

void stream_open(struct stream *stream, int fd, void (*ready)(struct watch *, uint32_t))
{
    *stream = (struct stream){.watch = {.fd = fd, .ready = ready}};
    hasher_start(&stream->hasher);
}

void stream_count(struct stream *stream, struct span bytes)
{
    hasher_add(&stream->hasher, bytes);
    stream->bytes += bytes.length;
}

static enum stream_method choose_method(struct stream *stream, int access)
{
    int fd = stream->watch.fd;
    struct stat status;
    if (fstat(fd, &status) < 0)
        return STREAM_PLAIN;
    if (S_ISSOCK(status.st_mode))
        return STREAM_SOCKET;
    stream->terminal = S_ISCHR(status.st_mode) && isatty(fd);
    if (S_ISCHR(status.st_mode) && !stream->terminal)
        return major(status.st_rdev) == MEM_MAJOR ? STREAM_PLAIN : STREAM_POLLED;
    if (!stream->terminal && !S_ISFIFO(status.st_mode))
        return STREAM_PLAIN;

    /* Reopening must not give an access that the operator did not. */
    int given = fcntl(fd, F_GETFL) & O_ACCMODE;
    if (given != access && given != O_RDWR)
        return STREAM_PLAIN;
    /* Opening /dev/ptmx or /dev/tty again may give some other terminal. */
    if (stream->terminal && major(status.st_rdev) == TTYAUX_MAJOR)
        return STREAM_POLLED;
    int own = open(descriptor_path(fd).text, access | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (own < 0)
        return STREAM_POLLED;
    stream->watch.fd = own;
    return STREAM_REOPENED;
}

static void examine(struct stream *stream, int access)
{
    if (stream->method == STREAM_UNEXAMINED)
        stream->method = choose_method(stream, access);
}

static bool may_proceed(const struct stream *stream, int access)
{
    struct pollfd question = {stream->watch.fd, access == O_RDONLY ? POLLIN : POLLOUT, 0};
    if (stream->method != STREAM_POLLED || poll(&question, 1, 0) > 0)
        return true;
    errno = EAGAIN;
    return false;
}

/* A stream without a descriptor never had a peer. */
static bool peer_has_gone(const struct stream *stream)
{
    return stream->watch.fd < 0 || errno == ECONNRESET || (errno == EIO && stream->terminal);
}

ssize_t stream_read(struct stream *stream, uint8_t *out, size_t length)
{
    examine(stream, O_RDONLY);
    if (!may_proceed(stream, O_RDONLY))
        return -1;
    int fd = stream->watch.fd;
    ssize_t count =
        TEMP_FAILURE_RETRY(stream->method == STREAM_SOCKET ? recv(fd, out, length, MSG_DONTWAIT)
                                                           : read(fd, out, length));
    if (count < 0)
        return errno == EBADF || peer_has_gone(stream) ? 0 : -1;
    stream_count(stream, span_of(out, (size_t)count));
    return count;
}

static ssize_t write_some(struct stream *stream, struct span bytes)
{
    if (!may_proceed(stream, O_WRONLY))
        return -1;
    if (stream->method == STREAM_POLLED)
        bytes.length = size_min(bytes.length, stream->terminal ? TERMINAL_ROOM : PIPE_BUF);
    int fd = stream->watch.fd;
    ssize_t count = TEMP_FAILURE_RETRY(stream->method == STREAM_SOCKET
                                           ? send(fd, bytes.data, bytes.length, MSG_DONTWAIT)
                                           : write(fd, bytes.data, bytes.length));
    if (count < 0 && peer_has_gone(stream))
        errno = EPIPE;
    return count;
}

static bool write_unshown(struct stream *stream)
{
    while (stream->unshown.length > 0) {
        ssize_t count = write_some(stream, buffer_span(&stream->unshown));
        if (count < 0)
            return false;
        buffer_drop_front(&stream->unshown, (size_t)count);
    }
    return true;
}

/* A piece counts as written once the terminal has taken all of its display. */
static ssize_t show_some(struct stream *stream, struct span bytes)
{
    if (stream->showing == 0) {
        stream->showing = size_min(bytes.length, SHOWN_AT_ONCE);
        display_put(&stream->display, &stream->unshown, span_of(bytes.data, stream->showing));
    }
    INVARIANT(stream->showing <= bytes.length);
    return write_unshown(stream) ? (ssize_t)TAKE(stream->showing) : -1;
}

ssize_t stream_write(struct stream *stream, struct span bytes)
{
    examine(stream, O_WRONLY);
    ssize_t count = stream->terminal && !stream->may_drive_terminal ? show_some(stream, bytes)
                                                                    : write_some(stream, bytes);
    if (count > 0)
        stream_count(stream, span_of(bytes.data, (size_t)count));
    return count;
}

void stream_close(struct stream *stream, struct loop *loop)
{
    display_finish(&stream->display, &stream->unshown);
    write_unshown(stream); /* a terminal that has stalled is not waited for */
    buffer_release(&stream->unshown);
    loop_unwatch(loop, &stream->watch);
    if (stream->method == STREAM_REOPENED)
        fd_release(&stream->watch.fd);
}
