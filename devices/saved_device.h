/*
 * The vsock device and its transport, as plain data. Connections cannot be saved, since their other
 * ends are sockets: a device that is loaded resets each one that the guest still believes in.
 */
#pragma once

#include "devices/virtio_mmio.h"
#include "devices/vsock.h"

struct saved_queue {
    uint64_t descriptors;
    uint64_t available;
    uint64_t used;
    uint32_t size;
    uint16_t next;
    uint16_t enabled;
};

struct saved_device {
    uint64_t driver_features;
    uint32_t status;
    uint32_t interrupt_status;
    uint32_t device_features_word;
    uint32_t driver_features_word;
    uint32_t selected_queue;
    uint32_t port_count;
    uint32_t ports[VSOCK_MAX_LOST];
    struct saved_queue queues[VSOCK_QUEUE_COUNT];
};

void saved_device_take(struct saved_device *saved, const struct virtio_mmio *mmio,
                       const struct vsock *vsock);

/*
 * Into a device that no driver has touched, once guest memory is whole. `saved` is hostile. What
 * the guest had offered is served at once, as its notification is gone.
 */
MUST_CHECK bool saved_device_load(const struct saved_device *saved, struct virtio_mmio *mmio,
                                  struct vsock *vsock, struct error *error);
