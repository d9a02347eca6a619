#include "devices/saved_device.h"

#include <linux/virtio_config.h>

#define STATUS_RUNNING (VIRTIO_CONFIG_S_FEATURES_OK | VIRTIO_CONFIG_S_DRIVER_OK)

static void add_port(struct saved_device *saved, uint32_t port)
{
    if (saved->port_count < COUNT_OF(saved->ports))
        saved->ports[saved->port_count++] = port;
}

static void take_ports(struct saved_device *saved, const struct vsock *vsock)
{
    for (size_t i = 0; i < vsock->stream_count; i++) {
        if (!vsock->streams[i]->detached)
            add_port(saved, vsock->streams[i]->guest_port);
    }
    for (size_t i = 0; i < vsock->reset_count; i++)
        add_port(saved, vsock->resets[i].dst_port);
    for (size_t i = 0; i < vsock->lost_count; i++)
        add_port(saved, vsock->lost[i]);
}

void saved_device_take(struct saved_device *saved, const struct virtio_mmio *mmio,
                       const struct vsock *vsock)
{
    *saved = (struct saved_device){
        .driver_features = mmio->driver_features,
        .status = mmio->status,
        .interrupt_status = mmio->interrupt_status,
        .device_features_word = mmio->device_features_word,
        .driver_features_word = mmio->driver_features_word,
        .selected_queue = mmio->selected_queue,
    };
    for (size_t i = 0; i < VSOCK_QUEUE_COUNT; i++) {
        const struct virtqueue_layout *layout = &mmio->layouts[i];
        saved->queues[i] = (struct saved_queue){
            .descriptors = layout->descriptors,
            .available = layout->available,
            .used = layout->used,
            .size = layout->size,
            .next = vsock->device.queues[i].next,
            .enabled = virtqueue_is_enabled(&vsock->device.queues[i]),
        };
    }
    take_ports(saved, vsock);
}

static bool load_queue(const struct saved_queue *saved, struct virtio_mmio *mmio, size_t index,
                       struct error *error)
{
    struct virtqueue *queue = &mmio->device->queues[index];
    mmio->layouts[index] = (struct virtqueue_layout){
        .size = saved->size,
        .descriptors = saved->descriptors,
        .available = saved->available,
        .used = saved->used,
    };
    if (!saved->enabled)
        return true;
    if (!virtqueue_enable(queue, mmio->memory, mmio->layouts[index], error))
        return false;
    queue->next = queue->offered = saved->next;
    return true;
}

bool saved_device_load(const struct saved_device *saved, struct virtio_mmio *mmio,
                       struct vsock *vsock, struct error *error)
{
    if (saved->port_count > COUNT_OF(saved->ports))
        return fail(error, ERROR_IO, "it claims %u connections", saved->port_count);
    for (size_t i = 0; i < VSOCK_QUEUE_COUNT; i++) {
        if (!load_queue(&saved->queues[i], mmio, i, error))
            return false;
    }
    mmio->driver_features = saved->driver_features;
    mmio->status = saved->status;
    mmio->interrupt_status = saved->interrupt_status;
    mmio->device_features_word = saved->device_features_word;
    mmio->driver_features_word = saved->driver_features_word;
    mmio->selected_queue = saved->selected_queue;
    memcpy(vsock->lost, saved->ports, sizeof vsock->lost);
    vsock->lost_count = saved->port_count;
    vsock->device.running = (saved->status & STATUS_RUNNING) == STATUS_RUNNING;
    return vsock->device.serve(&vsock->device, error);
}
