#include "guest/micro/host/virtio.h"

#include <linux/virtio_config.h>
#include <linux/virtio_mmio.h>

#include "guest/micro/memory/frames.h"
#include "guest/micro/memory/heap.h"
#include "guest/micro/x86/paging.h"

#define STATUS_FOUND (VIRTIO_CONFIG_S_ACKNOWLEDGE | VIRTIO_CONFIG_S_DRIVER)
#define STATUS_AGREED (STATUS_FOUND | VIRTIO_CONFIG_S_FEATURES_OK)
#define MAGIC 0x74726976 /* "virt" */
#define MODERN_TRANSPORT 2
#define VERSION_1_WORD (VIRTIO_F_VERSION_1 / 32)
#define VERSION_1_BIT (1U << VIRTIO_F_VERSION_1 % 32)

static volatile uint32_t *registers;

static uint32_t get(size_t offset)
{
    return registers[offset / sizeof *registers];
}

static void set(size_t offset, uint32_t value)
{
    registers[offset / sizeof *registers] = value;
}

/* Each access is an exit. The heap starts below 4 GiB, and a reset has zeroed the upper halves. */
static void set_address(size_t offset, const volatile void *pointer)
{
    physical_address address = frame_address((const void *)pointer);
    INVARIANT(address <= UINT32_MAX);
    set(offset, (uint32_t)address);
}

void virtio_init(physical_address address, uint32_t device_id)
{
    paging_map_device(address);
    registers = frame_pointer(address);
    if (get(VIRTIO_MMIO_MAGIC_VALUE) != MAGIC || get(VIRTIO_MMIO_VERSION) != MODERN_TRANSPORT ||
        get(VIRTIO_MMIO_DEVICE_ID) != device_id)
        panic("the device at %lx is not the one that the device tree promises", address);
    set(VIRTIO_MMIO_STATUS, 0);
    set(VIRTIO_MMIO_STATUS, STATUS_FOUND);
    set(VIRTIO_MMIO_DEVICE_FEATURES_SEL, VERSION_1_WORD);
    if (!(get(VIRTIO_MMIO_DEVICE_FEATURES) & VERSION_1_BIT))
        panic("the device does not offer virtio 1");
    set(VIRTIO_MMIO_DRIVER_FEATURES_SEL, VERSION_1_WORD);
    set(VIRTIO_MMIO_DRIVER_FEATURES, VERSION_1_BIT);
    set(VIRTIO_MMIO_STATUS, STATUS_AGREED);
    if (get(VIRTIO_MMIO_STATUS) != STATUS_AGREED)
        panic("the device refuses virtio 1");
}

void virtio_add_queue(struct virtqueue *queue, uint32_t index, uint16_t size)
{
    *queue = (struct virtqueue){
        .index = index,
        .size = size,
        .descriptors = heap_new(size * sizeof(struct vring_desc)),
        .available = heap_new(sizeof(struct vring_avail) + (size + 1U) * sizeof(uint16_t)),
        .used = heap_new(sizeof(struct vring_used) + (size + 1U) * sizeof(struct vring_used_elem)),
    };
    queue->available->flags = VRING_AVAIL_F_NO_INTERRUPT;
    set(VIRTIO_MMIO_QUEUE_SEL, index);
    if (get(VIRTIO_MMIO_QUEUE_NUM_MAX) < size)
        panic("the device has no queue %u of %u descriptors", index, size);
    set(VIRTIO_MMIO_QUEUE_NUM, size);
    set_address(VIRTIO_MMIO_QUEUE_DESC_LOW, queue->descriptors);
    set_address(VIRTIO_MMIO_QUEUE_AVAIL_LOW, queue->available);
    set_address(VIRTIO_MMIO_QUEUE_USED_LOW, queue->used);
    set(VIRTIO_MMIO_QUEUE_READY, 1);
}

void virtio_start(void)
{
    set(VIRTIO_MMIO_STATUS, STATUS_AGREED | VIRTIO_CONFIG_S_DRIVER_OK);
}

/* Neither of our machines interrupts for another cause, so an exit to read the cause is saved. */
void virtio_acknowledge(void)
{
    set(VIRTIO_MMIO_INTERRUPT_ACK, VIRTIO_MMIO_INT_VRING);
}

void virtqueue_describe(struct virtqueue *queue, uint16_t index, const void *bytes, size_t length,
                        uint16_t flags)
{
    queue->descriptors[index] = (struct vring_desc){
        .addr = frame_address(bytes),
        .len = (uint32_t)length,
        .flags = flags,
        .next = flags & VRING_DESC_F_NEXT ? (uint16_t)(index + 1) : 0,
    };
}

void virtqueue_offer(struct virtqueue *queue, uint16_t head)
{
    uint16_t position = queue->available->idx;
    queue->available->ring[position % queue->size] = head;
    __atomic_thread_fence(__ATOMIC_RELEASE);
    queue->available->idx = (uint16_t)(position + 1);
}

void virtqueue_notify(struct virtqueue *queue)
{
    __atomic_thread_fence(__ATOMIC_SEQ_CST);
    if (!(queue->used->flags & VRING_USED_F_NO_NOTIFY))
        set(VIRTIO_MMIO_QUEUE_NOTIFY, queue->index);
}

bool virtqueue_has_used(const struct virtqueue *queue)
{
    return queue->used->idx != queue->next_used;
}

uint16_t virtqueue_take_used(struct virtqueue *queue)
{
    __atomic_thread_fence(__ATOMIC_ACQUIRE);
    return (uint16_t)queue->used->ring[queue->next_used++ % queue->size].id;
}

void virtqueue_set_interrupts(struct virtqueue *queue, bool wanted)
{
    uint16_t flags = wanted ? 0 : VRING_AVAIL_F_NO_INTERRUPT;
    if (queue->available->flags != flags) {
        queue->available->flags = flags;
        __atomic_thread_fence(__ATOMIC_SEQ_CST);
    }
}
