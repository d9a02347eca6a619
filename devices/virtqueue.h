/*
 * The device's side of a split virtqueue (virtio 1.2, 2.7), without indirect descriptors or event
 * indices. Buffers are used in the order of their offer. The rings are hostile and may change
 * under us, so each value is read once, and checked and used as that copy.
 */
#pragma once

#include <sys/uio.h>

#include "devices/guest_memory.h"
#include "support/error.h"

#define VIRTQUEUE_MAX_SIZE 256    /* what our transport offers, and the longest chain */
#define VIRTQUEUE_SIZE_LIMIT 1024 /* what QEMU's offers, whatever the device says */

struct virtqueue_layout {
    uint32_t size;
    uint64_t descriptors;
    uint64_t available;
    uint64_t used;
};

/* Disabled while {0}. */
struct virtqueue {
    const struct guest_memory *memory;
    uint16_t size;
    const volatile struct vring_desc *descriptors;
    const struct vring_avail *available;
    struct vring_used *used;
    uint16_t next;    /* free-running: the place in both rings */
    uint16_t offered; /* the available index, as last read */
    bool newly_used;
};

/* A descriptor chain as plain bytes: where its descriptors divide it means nothing. */
struct chain {
    uint16_t head;
    size_t length;
    size_t count;
    struct iovec parts[VIRTQUEUE_MAX_SIZE];
};

MUST_CHECK bool virtqueue_enable(struct virtqueue *queue, const struct guest_memory *memory,
                                 struct virtqueue_layout layout, struct error *error);
bool virtqueue_is_enabled(const struct virtqueue *queue);

bool virtqueue_has_chain(struct virtqueue *queue);

/*
 * After virtqueue_has_chain: the oldest chain, which must be wholly for reading or wholly for
 * writing, as `access` says. It stays the oldest until virtqueue_use.
 */
MUST_CHECK bool virtqueue_peek(struct virtqueue *queue, enum guest_access access,
                               struct chain *chain, struct error *error);
void virtqueue_use(struct virtqueue *queue, const struct chain *chain, size_t written);

/* Whether the driver should notify us of new chains. After asking for that, look once more. */
void virtqueue_want_notice(struct virtqueue *queue, bool wanted);

/* True if chains were used since the last call, and the driver wants to hear of it. */
bool virtqueue_take_notification(struct virtqueue *queue);

/* These copy from or to the front of a chain that is long enough. */
void chain_read(const struct chain *chain, void *out, size_t length);
void chain_write(const struct chain *chain, const void *bytes, size_t length);

/* Narrows `whole` to a range that lies within it. `part` may be `whole` itself. */
void chain_slice(const struct chain *whole, size_t offset, size_t length, struct chain *part);
