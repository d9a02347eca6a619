/*
 * The virtio socket device (virtio 1.2, 5.10): streams from the guest to CHANNEL_PORT, each joined
 * to a Unix socket that the owner supplied beforehand. The device makes no socket of its own.
 */
#pragma once

#include "devices/virtio.h"
#include "devices/vsock_stream.h"

#define VSOCK_MAX_STREAMS 512 /* connects that wait included; one more is refused */
#define VSOCK_MAX_SPARES 16
#define VSOCK_MAX_RESETS 64 /* while this many wait for a buffer, the guest's packets wait too */
#define VSOCK_MAX_LOST (VSOCK_MAX_STREAMS + VSOCK_MAX_RESETS)

enum vsock_queue {
    VSOCK_RX,
    VSOCK_TX,
    VSOCK_EVENT,
    VSOCK_QUEUE_COUNT
};

struct vsock {
    struct virtio_device device;
    int epoll; /* readable when vsock_poll has work */
    int timer;
    uint64_t ask_interval; /* until credit is asked for again; 0 while no stream awaits any */

    struct vsock_stream *streams[VSOCK_MAX_STREAMS]; /* oldest first */
    size_t stream_count;
    size_t turn; /* the stream that is served next */

    int patience_ms; /* for the owner to set: how long a notification may wait for an answer */
    struct vsock_stream *awaited; /* only while the guest's packets are being taken */

    int spares[VSOCK_MAX_SPARES]; /* oldest first */
    size_t spare_count;
    unsigned spares_taken; /* the owner takes this count, and asks for as many again */

    struct virtio_vsock_hdr resets[VSOCK_MAX_RESETS];
    size_t reset_count;

    /* The guest's ports of connections from before the machine was saved, yet to be reset. */
    uint32_t lost[VSOCK_MAX_LOST];
    size_t lost_count;
};

/* Call vsock_close afterwards, even if this fails. */
MUST_CHECK bool vsock_open(struct vsock *vsock, struct error *error);
void vsock_close(struct vsock *vsock);

/* Takes `socket`, even if this fails. */
MUST_CHECK bool vsock_add_spare(struct vsock *vsock, int socket, struct error *error);

/* Serves the sockets that are ready, without waiting. */
MUST_CHECK bool vsock_poll(struct vsock *vsock, struct error *error);
