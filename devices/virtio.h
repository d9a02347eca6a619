/*
 * What a transport knows of a virtio device. Nothing in devices/ locks: the owner makes one call
 * at a time. An error with no system_code is the driver's fault. Any error ends the machine.
 */
#pragma once

#include "devices/virtqueue.h"
#include "support/buffer.h"

#define VIRTIO_MAX_QUEUES 3

struct virtio_device {
    uint32_t id;
    struct span config; /* read-only and constant */
    size_t queue_count;
    struct virtqueue queues[VIRTIO_MAX_QUEUES]; /* the transport enables and disables them */
    bool running;                               /* the driver is ready, so queues may be used */

    /* Does all the work that the queues allow: none, unless the device is running. */
    bool (*serve)(struct virtio_device *device, struct error *error);
    /* Forgets the driver. */
    void (*reset)(struct virtio_device *device);
};
