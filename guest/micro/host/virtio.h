/* The driver's side of a virtio-mmio device and its split queues (virtio 1.2, 2.7 and 4.2). */
#pragma once

#include <linux/virtio_ring.h>

#include "guest/micro/lib/base.h"

struct virtqueue {
    uint32_t index;
    uint16_t size;
    uint16_t next_used;
    struct vring_desc *descriptors;
    volatile struct vring_avail *available;
    volatile struct vring_used *used;
};

/* Resets the device and agrees on features. Set up the queues, then call virtio_start. */
void virtio_init(physical_address address, uint32_t device_id);
void virtio_add_queue(struct virtqueue *queue, uint32_t index, uint16_t size);
void virtio_start(void);
void virtio_acknowledge(void);

void virtqueue_describe(struct virtqueue *queue, uint16_t index, const void *bytes, size_t length,
                        uint16_t flags);
/* Offers the chain that starts at `head`. A chained descriptor is followed by the next in order. */
void virtqueue_offer(struct virtqueue *queue, uint16_t head);
/* Tells the device of new offers, unless it has asked not to be told. */
void virtqueue_notify(struct virtqueue *queue);

bool virtqueue_has_used(const struct virtqueue *queue);
/* The head of the next chain that the device has finished with. */
uint16_t virtqueue_take_used(struct virtqueue *queue);
/*
 * After turning them on, look at the queue once more: the device may have just missed the change.
 */
void virtqueue_set_interrupts(struct virtqueue *queue, bool wanted);
