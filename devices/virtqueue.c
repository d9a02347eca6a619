#include "devices/virtqueue.h"

#include <inttypes.h>
#include <linux/virtio_ring.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "virtio's integers are used as they lie");

static void *ring_at(const struct guest_memory *memory, uint64_t address, size_t length,
                     size_t alignment, enum guest_access access)
{
    return address % alignment == 0 ? guest_memory_at(memory, address, length, access) : NULL;
}

bool virtqueue_enable(struct virtqueue *queue, const struct guest_memory *memory,
                      struct virtqueue_layout layout, struct error *error)
{
    if (layout.size > VIRTQUEUE_SIZE_LIMIT || __builtin_popcount(layout.size) != 1)
        return fail(error, ERROR_IO, "a queue's size is %u, not a power of two up to %d",
                    layout.size, VIRTQUEUE_SIZE_LIMIT);

    size_t table = layout.size * sizeof(struct vring_desc);
    size_t available = sizeof(struct vring_avail) + layout.size * sizeof(uint16_t);
    size_t used = sizeof(struct vring_used) + layout.size * sizeof(struct vring_used_elem);
    struct virtqueue fresh = {
        .memory = memory,
        .size = (uint16_t)layout.size,
        .descriptors =
            ring_at(memory, layout.descriptors, table, VRING_DESC_ALIGN_SIZE, GUEST_READ),
        .available =
            ring_at(memory, layout.available, available, VRING_AVAIL_ALIGN_SIZE, GUEST_READ),
        .used = ring_at(memory, layout.used, used, VRING_USED_ALIGN_SIZE, GUEST_WRITE),
    };
    if (!fresh.descriptors || !fresh.available || !fresh.used)
        return fail(error, ERROR_IO, "a queue's rings are misaligned or outside RAM");
    *queue = fresh;
    return true;
}

bool virtqueue_is_enabled(const struct virtqueue *queue)
{
    return queue->size != 0;
}

bool virtqueue_has_chain(struct virtqueue *queue)
{
    if (virtqueue_is_enabled(queue) && queue->offered == queue->next)
        queue->offered = __atomic_load_n(&queue->available->idx, __ATOMIC_ACQUIRE);
    return queue->offered != queue->next;
}

static bool add_part(const struct virtqueue *queue, struct vring_desc descriptor,
                     enum guest_access access, struct chain *chain, struct error *error)
{
    if (descriptor.flags & VRING_DESC_F_INDIRECT)
        return fail(error, ERROR_IO, "a descriptor is indirect, which was not offered");
    if (((descriptor.flags & VRING_DESC_F_WRITE) != 0) != (access == GUEST_WRITE))
        return fail(error, ERROR_IO, "a descriptor has the wrong direction for its queue");
    void *bytes = guest_memory_at(queue->memory, descriptor.addr, descriptor.len, access);
    if (!bytes)
        return fail(error, ERROR_IO, "a buffer of %u bytes at %#" PRIx64 " is outside %s",
                    descriptor.len, (uint64_t)descriptor.addr,
                    access == GUEST_WRITE ? "RAM" : "memory");
    chain->parts[chain->count++] = (struct iovec){bytes, descriptor.len};
    chain->length += descriptor.len;
    return true;
}

bool virtqueue_peek(struct virtqueue *queue, enum guest_access access, struct chain *chain,
                    struct error *error)
{
    uint16_t waiting = (uint16_t)(queue->offered - queue->next);
    INVARIANT(waiting > 0);
    if (waiting > queue->size)
        return fail(error, ERROR_IO, "%u chains are offered on a queue of %u", waiting,
                    queue->size);

    const uint16_t *slot = &queue->available->ring[queue->next % queue->size];
    uint16_t index = __atomic_load_n(slot, __ATOMIC_RELAXED);
    chain->head = index;
    chain->count = 0;
    chain->length = 0;
    while (chain->count < size_min(queue->size, COUNT_OF(chain->parts))) {
        if (index >= queue->size)
            return fail(error, ERROR_IO, "descriptor %u is beyond a table of %u", index,
                        queue->size);
        struct vring_desc descriptor = queue->descriptors[index];
        if (!add_part(queue, descriptor, access, chain, error))
            return false;
        if (!(descriptor.flags & VRING_DESC_F_NEXT))
            return true;
        index = descriptor.next;
    }
    return fail(error, ERROR_IO, "a descriptor chain loops, or is too long");
}

void virtqueue_use(struct virtqueue *queue, const struct chain *chain, size_t written)
{
    queue->used->ring[queue->next % queue->size] =
        (struct vring_used_elem){.id = chain->head, .len = (uint32_t)written};
    queue->next++;
    __atomic_store_n(&queue->used->idx, queue->next, __ATOMIC_RELEASE);
    queue->newly_used = true;
}

void virtqueue_want_notice(struct virtqueue *queue, bool wanted)
{
    if (!virtqueue_is_enabled(queue))
        return;
    __atomic_store_n(&queue->used->flags, wanted ? 0 : VRING_USED_F_NO_NOTIFY, __ATOMIC_RELAXED);
    /* Either the driver sees the flag, or our next look sees its chain. */
    __atomic_thread_fence(__ATOMIC_SEQ_CST);
}

bool virtqueue_take_notification(struct virtqueue *queue)
{
    if (!TAKE(queue->newly_used))
        return false;
    /* Either the driver sees our index, or we see that it has stopped polling. */
    __atomic_thread_fence(__ATOMIC_SEQ_CST);
    uint16_t flags = __atomic_load_n(&queue->available->flags, __ATOMIC_RELAXED);
    return !(flags & VRING_AVAIL_F_NO_INTERRUPT);
}

void chain_read(const struct chain *chain, void *out, size_t length)
{
    INVARIANT(length <= chain->length);
    for (size_t i = 0, done = 0; done < length; i++) {
        size_t step = size_min(chain->parts[i].iov_len, length - done);
        memcpy((uint8_t *)out + done, chain->parts[i].iov_base, step);
        done += step;
    }
    /* Keeps the compiler from reading the guest's memory again in place of the copy. */
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
}

void chain_write(const struct chain *chain, const void *bytes, size_t length)
{
    INVARIANT(length <= chain->length);
    for (size_t i = 0, done = 0; done < length; i++) {
        size_t step = size_min(chain->parts[i].iov_len, length - done);
        memcpy(chain->parts[i].iov_base, (const uint8_t *)bytes + done, step);
        done += step;
    }
}

void chain_slice(const struct chain *whole, size_t offset, size_t length, struct chain *part)
{
    INVARIANT(offset <= whole->length && length <= whole->length - offset);
    size_t count = 0;
    for (size_t i = 0, done = 0; done < length; i++) {
        struct iovec source = whole->parts[i];
        size_t skipped = size_min(offset, source.iov_len);
        size_t step = size_min(source.iov_len - skipped, length - done);
        if (step > 0)
            part->parts[count++] = (struct iovec){(uint8_t *)source.iov_base + skipped, step};
        offset -= skipped;
        done += step;
    }
    part->head = whole->head;
    part->count = count;
    part->length = length;
}
