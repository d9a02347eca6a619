/* Bytes that were taken off a connection early, so that they outlive it. Zeroed, it is empty. */
#pragma once

#include "guest/micro/host/vsock.h"

struct backlog {
    struct list pieces;
    size_t length;
};

/* Stalls until `length` more bytes have come, and keeps them. 0, -ENOMEM or -EIO. */
int backlog_fill(struct backlog *backlog, struct connection *connection, size_t length);
/* Moves the oldest bytes into `io`: the count, or -EFAULT. */
long backlog_receive(struct backlog *backlog, struct io *io);
void backlog_release(struct backlog *backlog);
