/* The virtio-mmio transport, version 2 (virtio 1.2, 4.2). It offers only VIRTIO_F_VERSION_1. */
#pragma once

#include "devices/virtio.h"

#define VIRTIO_MMIO_SIZE 0x200

/* Starts with `device` and `memory` set, and all else zero. */
struct virtio_mmio {
    struct virtio_device *device;
    const struct guest_memory *memory;
    uint32_t status;
    uint32_t interrupt_status;
    uint32_t device_features_word;
    uint32_t driver_features_word;
    uint64_t driver_features;
    uint32_t selected_queue;
    struct virtqueue_layout layouts[VIRTIO_MAX_QUEUES];
};

/* `offset` is from the device's base. What is not a register reads as zero and ignores writes. */
void virtio_mmio_read(const struct virtio_mmio *mmio, uint64_t offset, void *out, size_t length);

/* A notification is served before this returns. */
MUST_CHECK bool virtio_mmio_write(struct virtio_mmio *mmio, uint64_t offset, struct span bytes,
                                  struct error *error);

/* Ask whenever the device may have worked. True if the guest is owed an interrupt for it. */
bool virtio_mmio_take_interrupt(struct virtio_mmio *mmio);
