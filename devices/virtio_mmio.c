#include "devices/virtio_mmio.h"

#include <linux/virtio_config.h>
#include <linux/virtio_mmio.h>
#include <string.h>

#define MAGIC 0x74726976  /* "virt" */
#define VENDOR 0x006d7672 /* "rvm" */
#define VERSION 2
#define FEATURES (UINT64_C(1) << VIRTIO_F_VERSION_1)

enum word {
    LOW,
    HIGH
};

static uint32_t get_word(uint64_t value, uint32_t word)
{
    return word <= HIGH ? (uint32_t)(value >> (32 * word)) : 0;
}

static void set_word(uint64_t *value, uint32_t word, uint32_t bits)
{
    if (word <= HIGH)
        *value = (*value & ~((uint64_t)UINT32_MAX << (32 * word))) | (uint64_t)bits << (32 * word);
}

static struct virtqueue *selected_queue(const struct virtio_mmio *mmio)
{
    struct virtio_device *device = mmio->device;
    return mmio->selected_queue < device->queue_count ? &device->queues[mmio->selected_queue]
                                                      : NULL;
}

static uint32_t read_register(const struct virtio_mmio *mmio, uint64_t offset)
{
    const struct virtqueue *queue = selected_queue(mmio);
    switch (offset) {
    case VIRTIO_MMIO_MAGIC_VALUE:
        return MAGIC;
    case VIRTIO_MMIO_VERSION:
        return VERSION;
    case VIRTIO_MMIO_DEVICE_ID:
        return mmio->device->id;
    case VIRTIO_MMIO_VENDOR_ID:
        return VENDOR;
    case VIRTIO_MMIO_DEVICE_FEATURES:
        return get_word(FEATURES, mmio->device_features_word);
    case VIRTIO_MMIO_QUEUE_NUM_MAX:
        return queue ? VIRTQUEUE_MAX_SIZE : 0;
    case VIRTIO_MMIO_QUEUE_READY:
        return queue && virtqueue_is_enabled(queue);
    case VIRTIO_MMIO_INTERRUPT_STATUS:
        return mmio->interrupt_status;
    case VIRTIO_MMIO_STATUS:
        return mmio->status;
    case VIRTIO_MMIO_SHM_LEN_LOW:
    case VIRTIO_MMIO_SHM_LEN_HIGH:
    case VIRTIO_MMIO_SHM_BASE_LOW:
    case VIRTIO_MMIO_SHM_BASE_HIGH:
        return UINT32_MAX; /* 4.2.2: there is no such shared memory region */
    default:
        return 0;
    }
}

void virtio_mmio_read(const struct virtio_mmio *mmio, uint64_t offset, void *out, size_t length)
{
    memset(out, 0, length);
    if (offset >= VIRTIO_MMIO_CONFIG) {
        struct span field;
        if (span_slice(mmio->device->config, offset - VIRTIO_MMIO_CONFIG, length, &field))
            memcpy(out, field.data, length);
    } else if (length == sizeof(uint32_t)) {
        uint32_t value = read_register(mmio, offset);
        memcpy(out, &value, length);
    }
}

static void reset(struct virtio_mmio *mmio)
{
    struct virtio_device *device = mmio->device;
    device->running = false;
    memset(device->queues, 0, sizeof device->queues);
    device->reset(device);
    *mmio = (struct virtio_mmio){.device = device, .memory = mmio->memory};
}

static bool set_status(struct virtio_mmio *mmio, uint32_t status, struct error *error)
{
    if (status == 0) {
        reset(mmio);
        return true;
    }
    /* 3.1.1: the driver reads this bit back to learn whether its choice was accepted. */
    if (mmio->driver_features != FEATURES)
        status &= ~(uint32_t)VIRTIO_CONFIG_S_FEATURES_OK;
    mmio->status |= status;

    if (!(mmio->status & VIRTIO_CONFIG_S_DRIVER_OK))
        return true;
    if (!(mmio->status & VIRTIO_CONFIG_S_FEATURES_OK))
        return fail(error, ERROR_IO, "the driver started without agreeing on features");
    mmio->device->running = true;
    return mmio->device->serve(mmio->device, error);
}

/* An enabled queue has its own checked copy of the layout, which later writes do not reach. */
static bool write_queue_register(struct virtio_mmio *mmio, uint64_t offset, uint32_t value,
                                 struct error *error)
{
    struct virtqueue *queue = selected_queue(mmio);
    if (!queue)
        return true;
    struct virtqueue_layout *layout = &mmio->layouts[mmio->selected_queue];
    switch (offset) {
    case VIRTIO_MMIO_QUEUE_NUM:
        layout->size = value;
        break;
    case VIRTIO_MMIO_QUEUE_DESC_LOW:
    case VIRTIO_MMIO_QUEUE_DESC_HIGH:
        set_word(&layout->descriptors, offset == VIRTIO_MMIO_QUEUE_DESC_HIGH, value);
        break;
    case VIRTIO_MMIO_QUEUE_AVAIL_LOW:
    case VIRTIO_MMIO_QUEUE_AVAIL_HIGH:
        set_word(&layout->available, offset == VIRTIO_MMIO_QUEUE_AVAIL_HIGH, value);
        break;
    case VIRTIO_MMIO_QUEUE_USED_LOW:
    case VIRTIO_MMIO_QUEUE_USED_HIGH:
        set_word(&layout->used, offset == VIRTIO_MMIO_QUEUE_USED_HIGH, value);
        break;
    case VIRTIO_MMIO_QUEUE_READY:
        if (value == 0)
            *queue = (struct virtqueue){0};
        else if (!virtqueue_is_enabled(queue) && layout->size > VIRTQUEUE_MAX_SIZE)
            return fail(error, ERROR_IO, "a queue's size is %u, not a power of two up to %d",
                        layout->size, VIRTQUEUE_MAX_SIZE);
        else if (!virtqueue_is_enabled(queue))
            return virtqueue_enable(queue, mmio->memory, *layout, error);
        break;
    default:
        break;
    }
    return true;
}

bool virtio_mmio_write(struct virtio_mmio *mmio, uint64_t offset, struct span bytes,
                       struct error *error)
{
    struct reader reader = reader_of(bytes);
    uint32_t value = reader_u32(&reader);
    if (!reader_done(&reader))
        return true;

    switch (offset) {
    case VIRTIO_MMIO_DEVICE_FEATURES_SEL:
        mmio->device_features_word = value;
        return true;
    case VIRTIO_MMIO_DRIVER_FEATURES_SEL:
        mmio->driver_features_word = value;
        return true;
    case VIRTIO_MMIO_DRIVER_FEATURES:
        set_word(&mmio->driver_features, mmio->driver_features_word, value);
        /* 2.2.2: nothing in a later word was offered, so that choice too must be refused. */
        if (mmio->driver_features_word > HIGH && value != 0)
            mmio->driver_features = ~FEATURES;
        return true;
    case VIRTIO_MMIO_QUEUE_SEL:
        mmio->selected_queue = value;
        return true;
    case VIRTIO_MMIO_QUEUE_NOTIFY:
        return mmio->device->serve(mmio->device, error);
    case VIRTIO_MMIO_INTERRUPT_ACK:
        mmio->interrupt_status &= ~value;
        return true;
    case VIRTIO_MMIO_STATUS:
        return set_status(mmio, value, error);
    default:
        return write_queue_register(mmio, offset, value, error);
    }
}

bool virtio_mmio_take_interrupt(struct virtio_mmio *mmio)
{
    bool owed = false;
    for (size_t i = 0; i < mmio->device->queue_count; i++)
        owed |= virtqueue_take_notification(&mmio->device->queues[i]);
    if (owed)
        mmio->interrupt_status |= VIRTIO_MMIO_INT_VRING;
    return owed;
}
