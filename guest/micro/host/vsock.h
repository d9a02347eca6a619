/* Stream connections to the host, over the virtio-vsock device. Nothing here lets a task run. */
#pragma once

#include "guest/micro/host/inbox.h"
#include "guest/micro/process/wait.h"

/* The runs of memory that one packet may be made of. */
#define VSOCK_MAX_RUNS 63

struct connection;

void vsock_init(physical_address registers);

/*
 * Before the CPU halts or runs the agent: sees to it that an interrupt follows when more comes, and
 * takes in what already has. True if there was any.
 */
bool vsock_listen(bool before_halting);
/* False once a packet has been sent since: nothing that comes would interrupt the agent. */
bool vsock_is_listening(void);
/* Waits, without running any task, until something has come or an interrupt has. */
void vsock_stall(void);

/*
 * NULL if the host refuses, or is silent until the deadline. `window` is how much the host may send
 * ahead: a size for inbox_grow.
 */
struct connection *vsock_connect(size_t window, uint64_t deadline);
/* Makes a new connection of one that the host has reset. It keeps its window and its waiters. */
bool vsock_reconnect(struct connection *connection);
/* Tells the host that no more will be sent. */
void vsock_finish(struct connection *connection);
void vsock_close(struct connection *connection);

/* Woken with POLLIN or POLLOUT, maybe in the middle of a transmission: waiters must not send. */
struct wait_queue *vsock_changes(struct connection *connection);

/* How much can be sent now, or -EPIPE. */
long vsock_room(const struct connection *connection);
/* Sends one packet, straight from kernel or image memory. It must fit in vsock_room. */
void vsock_send(struct connection *connection, const struct io_piece *runs, size_t count);
/* The same, when nothing else will be done until the host has answered. */
void vsock_ask(struct connection *connection, const struct io_piece *runs, size_t count);

size_t vsock_unread(const struct connection *connection);
/* True once the host will send no more. What it sent before can still be read. */
bool vsock_has_ended(const struct connection *connection);
/* True if it ended without the host's last word, as all do on waking on a new machine. */
bool vsock_was_reset(const struct connection *connection);
/* Copies or moves what has come into `io`: the count, or -EFAULT. These three send nothing. */
long vsock_peek(const struct connection *connection, struct io *io);
long vsock_receive(struct connection *connection, struct io *io);
void vsock_skip(struct connection *connection, size_t length);

/* Doubles the window of a connection that has carried a whole one, if memory is plentiful. */
void vsock_widen(struct connection *connection);
