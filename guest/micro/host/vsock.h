/* Stream connections to the host, over the virtio-vsock device. Nothing here lets a task run. */
#pragma once

#include "guest/micro/memory/user.h"
#include "guest/micro/process/wait.h"

#define VSOCK_MAX_PACKET (64 * KIB)

struct connection;

void vsock_init(physical_address registers);

/*
 * Before the CPU halts or runs the agent: asks for an interrupt when more comes, and takes in what
 * already has. True if there was any.
 */
bool vsock_listen(void);
/* Waits, without running any task, until something has come. */
void vsock_stall(void);

/* NULL if the host refuses. `window` is how much the host may send ahead: a power of two. */
struct connection *vsock_connect(size_t window);
void vsock_close(struct connection *connection);

/* Woken with POLLIN or POLLOUT. */
struct wait_queue *vsock_changes(struct connection *connection);

/* How much can be sent in the next packet, or -EPIPE. */
long vsock_room(const struct connection *connection);
/* Sends one packet, which must fit in vsock_room. */
void vsock_send(struct connection *connection, const void *bytes, size_t length);

size_t vsock_unread(const struct connection *connection);
/* True once the host will send no more. What it sent before can still be read. */
bool vsock_has_ended(const struct connection *connection);
/* Moves what has come into `io`: the count, or -EFAULT. */
long vsock_receive(struct connection *connection, struct io *io);
