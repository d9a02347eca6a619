/* One vsock connection, joined to a Unix stream socket: its bytes, credit and half-closes. */
#pragma once

#include <linux/virtio_vsock.h>

#include "devices/virtqueue.h"
#include "devices/vsock_credit.h"
#include "support/buffer.h"

#define VSOCK_MAX_PAYLOAD (64 * KIB) /* of a packet to the guest; Linux's own limit */
#define VSOCK_SHUTDOWN_BOTH (VIRTIO_VSOCK_SHUTDOWN_RCV | VIRTIO_VSOCK_SHUTDOWN_SEND)

struct vsock_stream {
    uint32_t guest_port;
    int socket;      /* -1 while the connect waits for one */
    uint32_t events; /* what the device's epoll waits for */
    bool accepted;   /* the guest has had its RESPONSE */
    bool detached;   /* the guest is done with it, and it lives only to drain its backlog */

    bool readable; /* the socket may hold bytes or its end */
    bool hung_up;
    struct buffer backlog; /* from the guest: what the socket would not take yet */

    /* Sets of VIRTIO_VSOCK_SHUTDOWN_ bits, each from the side that it names. */
    uint32_t guest_shutdown;
    uint32_t guest_shutdown_passed;
    uint32_t host_shutdown;
    uint32_t host_shutdown_passed;

    bool owes_credit; /* the guest asked */
    bool asked;       /* we asked, and have since neither sent data nor been told to ask again */
    struct vsock_credit credit;
};

struct vsock_stream *vsock_stream_new(uint32_t guest_port);
void vsock_stream_free(struct vsock_stream *stream);

/* False if the guest has no right to send `length` more bytes. */
bool vsock_stream_admits(const struct vsock_stream *stream, size_t length);

/* Passes admitted bytes to the socket, and keeps what it will not take. Changes `payload`. */
MUST_CHECK bool vsock_stream_forward(struct vsock_stream *stream, struct chain *payload,
                                     struct error *error);

/* Passes on what the socket will take of the backlog, then any half-close that is due. */
MUST_CHECK bool vsock_stream_drain(struct vsock_stream *stream, struct error *error);

bool vsock_stream_has_news(const struct vsock_stream *stream);

/*
 * Makes the next packet for the guest: sets op, len, flags and the credit fields of `header`, and
 * puts any payload in `room`, which it changes. If there is none after all, op stays INVALID.
 */
MUST_CHECK bool vsock_stream_next_packet(struct vsock_stream *stream,
                                         struct virtio_vsock_hdr *header, struct chain *room,
                                         struct error *error);

/* True while bytes for the guest wait on an answer to our request for credit. */
bool vsock_stream_awaits_credit(const struct vsock_stream *stream);
