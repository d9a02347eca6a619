/*
 * One of the operator's standard streams, read or written without blocking the loop. Its open file
 * description is shared with other programs, so O_NONBLOCK cannot be set on it.
 */
#pragma once

#include <sys/types.h>

#include "crypto/digest.h"
#include "support/display.h"
#include "support/loop.h"

enum stream_method {
    STREAM_UNEXAMINED,
    STREAM_PLAIN,    /* a file, or a device such as /dev/null, which never waits for anyone */
    STREAM_SOCKET,   /* each call is told not to wait */
    STREAM_REOPENED, /* a pipe or a terminal, through a non-blocking description of our own */
    STREAM_POLLED,   /* one that cannot be reopened: asked first, then moved a little at a time */
};

struct stream {
    struct watch watch;
    enum stream_method method;
    bool terminal;
    /* Only if the owner sets this does a terminal get the very bytes, and not a display of them. */
    bool may_drive_terminal;
    struct display display;
    struct buffer unshown; /* what the terminal has not taken yet */
    size_t showing;        /* how many of the caller's bytes that stands for */
    /* Of all that has passed, as the caller gave it. */
    struct hasher hasher;
    uint64_t bytes;
};

/* Makes no system call: `fd` is not looked at until it is first used. */
void stream_open(struct stream *stream, int fd, void (*ready)(struct watch *, uint32_t));
void stream_close(struct stream *stream, struct loop *loop);

/*
 * As read and write. After EAGAIN, wait on the watch, and offer the same bytes again. A stream that
 * is closed, or whose other end has gone, reads as ended and fails a write with EPIPE.
 */
ssize_t stream_read(struct stream *stream, uint8_t *out, size_t length);
ssize_t stream_write(struct stream *stream, struct span bytes);

/* Counts bytes that passed some other way. */
void stream_count(struct stream *stream, struct span bytes);
