/*
 * Sending the agent's bytes. A packet costs an exit, and wakes each process that passes it on. So
 * a write that follows closely on another waits for more, until the guest idles or for a
 * millisecond.
 */
#pragma once

#include "guest/micro/host/vsock.h"

/* vsock_room, less what waits. */
long batch_room(const struct connection *connection);
/* Takes some of `io`, for which there must be some room: the count, or -EFAULT. */
long batch_send(struct connection *connection, struct io *io);
/* Sends what waits. It must come before a connection is finished or closed. */
void batch_flush(void);
