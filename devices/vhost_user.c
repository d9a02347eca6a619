#include "devices/vhost_user.h"

#include <linux/virtio_config.h>
#include <linux/virtio_ring.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>

#define FEATURE_VERSION_1 (UINT64_C(1) << VIRTIO_F_VERSION_1)
/* QEMU passes on features of its own transport, so only those that change the rings are refused. */
#define FEATURES_OF_OTHER_RINGS                                                            \
    (UINT64_C(1) << VIRTIO_RING_F_INDIRECT_DESC | UINT64_C(1) << VIRTIO_RING_F_EVENT_IDX | \
     UINT64_C(1) << VIRTIO_F_RING_PACKED)

static bool malformed(const struct vhost_message *message, struct error *error)
{
    return fail(error, ERROR_IO, "vhost-user request %u is malformed", message->request);
}

static bool is_whole(const struct vhost_message *message, struct error *error)
{
    return reader_done(&message->body) || malformed(message, error);
}

/* For a body that has been read to its end. */
static struct vhost_ring *ring_of(struct vhost_user *vhost, const struct vhost_message *message,
                                  uint64_t index, struct error *error)
{
    if (reader_done(&message->body) && index < vhost->device->queue_count)
        return &vhost->rings[index];
    malformed(message, error);
    return NULL;
}

static struct virtqueue *queue_of(struct vhost_user *vhost, const struct vhost_ring *ring)
{
    return &vhost->device->queues[ring - vhost->rings];
}

/* A failure is the front end's loss: it chose the descriptor. */
static void call(const struct vhost_ring *ring)
{
    if (ring->call >= 0)
        eventfd_write(ring->call, 1);
}

static void forget_kick(struct vhost_user *vhost, struct vhost_ring *ring)
{
    /* Closing is not enough, since the front end has the same file open. */
    if (ring->kick >= 0)
        epoll_ctl(vhost->kicks, EPOLL_CTL_DEL, ring->kick, NULL);
    fd_release(&ring->kick);
}

/* A ring is served once it has a kick and is enabled. The front end keeps some rings to itself. */
static bool update_ring(struct vhost_user *vhost, struct vhost_ring *ring, struct error *error)
{
    struct virtio_device *device = vhost->device;
    struct virtqueue *queue = queue_of(vhost, ring);
    bool wanted = ring->enabled && ring->kick >= 0;
    if (wanted && !virtqueue_is_enabled(queue)) {
        if (!virtqueue_enable(queue, vhost->memory, ring->layout, error))
            return false;
        queue->next = queue->offered = ring->base;
    } else if (!wanted && virtqueue_is_enabled(queue)) {
        ring->base = queue->next;
        *queue = (struct virtqueue){0};
    }
    device->running = false;
    for (size_t i = 0; i < device->queue_count; i++)
        device->running |= virtqueue_is_enabled(&device->queues[i]);
    return device->serve(device, error);
}

static bool get_features(struct vhost_user *vhost, struct vhost_message *message,
                         struct error *error)
{
    uint64_t features = message->request == VHOST_GET_FEATURES
                            ? FEATURE_VERSION_1 | VHOST_FEATURE_PROTOCOL
                            : VHOST_PROTOCOL_CONFIG;
    return is_whole(message, error) &&
           vhost_reply(vhost->socket, message, span_of(&features, sizeof features), error);
}

static bool set_features(struct vhost_user *vhost, struct vhost_message *message,
                         struct error *error)
{
    uint64_t features = reader_u64(&message->body);
    if (!is_whole(message, error))
        return false;
    if (!(features & FEATURE_VERSION_1) || (features & FEATURES_OF_OTHER_RINGS))
        return fail(error, ERROR_IO, "the driver started without agreeing on features");
    /* Such a front end knows no request to enable a ring. */
    for (size_t i = 0; !(features & VHOST_FEATURE_PROTOCOL) && i < vhost->device->queue_count;
         i++) {
        vhost->rings[i].enabled = true;
        if (!update_ring(vhost, &vhost->rings[i], error))
            return false;
    }
    return true;
}

static bool set_protocol_features(struct vhost_user *vhost, struct vhost_message *message,
                                  struct error *error)
{
    (void)vhost;
    uint64_t features = reader_u64(&message->body);
    return is_whole(message, error) &&
           (!(features & ~VHOST_PROTOCOL_CONFIG) ||
            fail(error, ERROR_IO, "the front end chose a protocol feature that was not offered"));
}

static bool ignore(struct vhost_user *vhost, struct vhost_message *message, struct error *error)
{
    (void)vhost, (void)message, (void)error;
    return true;
}

static bool set_memory(struct vhost_user *vhost, struct vhost_message *message, struct error *error)
{
    struct reader *body = &message->body;
    uint32_t count = reader_u32(body);
    reader_u32(body); /* padding */
    if (count > VHOST_MAX_REGIONS)
        return malformed(message, error);
    for (size_t i = 0; i < count; i++) {
        reader_copy(body, &vhost->regions[i], sizeof vhost->regions[i]);
        reader_u64(body); /* the offset in a file that is not used */
    }
    vhost->region_count = count;
    return is_whole(message, error);
}

/* The result is as unchecked as any address from the guest. */
static bool translate(const struct vhost_user *vhost, uint64_t front_address, uint64_t *address,
                      struct error *error)
{
    for (size_t i = 0; i < vhost->region_count; i++) {
        const struct vhost_region *region = &vhost->regions[i];
        if (front_address - region->front_address < region->size) {
            *address = region->guest_address + (front_address - region->front_address);
            return true;
        }
    }
    return fail(error, ERROR_IO, "a queue's rings are outside RAM");
}

static bool set_addresses(struct vhost_user *vhost, struct vhost_message *message,
                          struct error *error)
{
    struct reader *body = &message->body;
    uint32_t index = reader_u32(body);
    reader_u32(body); /* flags, about logging */
    uint64_t descriptors = reader_u64(body);
    uint64_t used = reader_u64(body);
    uint64_t available = reader_u64(body);
    reader_u64(body); /* the log's address */
    struct vhost_ring *ring = ring_of(vhost, message, index, error);
    return ring && translate(vhost, descriptors, &ring->layout.descriptors, error) &&
           translate(vhost, used, &ring->layout.used, error) &&
           translate(vhost, available, &ring->layout.available, error);
}

static bool stop_ring(struct vhost_user *vhost, struct vhost_ring *ring,
                      const struct vhost_message *message, struct error *error)
{
    forget_kick(vhost, ring);
    if (!update_ring(vhost, ring, error))
        return false;
    uint32_t state[] = {(uint32_t)(ring - vhost->rings), ring->base};
    return vhost_reply(vhost->socket, message, span_of(state, sizeof state), error);
}

static bool ring_state(struct vhost_user *vhost, struct vhost_message *message, struct error *error)
{
    uint32_t index = reader_u32(&message->body);
    uint32_t value = reader_u32(&message->body);
    struct vhost_ring *ring = ring_of(vhost, message, index, error);
    if (!ring)
        return false;
    switch (message->request) {
    case VHOST_SET_VRING_NUM:
        ring->layout.size = value;
        return true;
    case VHOST_SET_VRING_BASE:
        /* A paused machine goes on where it stopped. Any other place means a new driver. */
        if (ring->base != (uint16_t)value)
            vhost->device->reset(vhost->device);
        ring->base = (uint16_t)value;
        return true;
    case VHOST_SET_VRING_ENABLE:
        ring->enabled = value != 0;
        return update_ring(vhost, ring, error);
    default:
        return stop_ring(vhost, ring, message, error);
    }
}

/* Edge-triggered, so that a descriptor which the front end chose is never read. */
static bool set_kick(struct vhost_user *vhost, struct vhost_ring *ring, int *file,
                     struct error *error)
{
    forget_kick(vhost, ring);
    struct epoll_event wanted = {.events = EPOLLET | EPOLLIN};
    if (epoll_ctl(vhost->kicks, EPOLL_CTL_ADD, *file, &wanted) < 0)
        return fail(error, ERROR_IO, "a queue has no kick that can be waited for");
    ring->kick = fd_take(file);
    return update_ring(vhost, ring, error);
}

static bool ring_file(struct vhost_user *vhost, struct vhost_message *message, struct error *error)
{
    uint64_t value = reader_u64(&message->body);
    struct vhost_ring *ring = ring_of(vhost, message, value & VHOST_RING_INDEX_MASK, error);
    if (!ring)
        return false;
    if (((value & VHOST_RING_NO_FILE) != 0) != (message->file < 0))
        return malformed(message, error);
    if (message->request == VHOST_SET_VRING_KICK)
        return set_kick(vhost, ring, &message->file, error);
    fd_release(&ring->call);
    ring->call = fd_take(&message->file);
    /* The descriptor before may have been one that nobody listened to. */
    if (virtqueue_is_enabled(queue_of(vhost, ring)))
        call(ring);
    return true;
}

static bool get_config(struct vhost_user *vhost, struct vhost_message *message, struct error *error)
{
    uint32_t offset = reader_u32(&message->body);
    uint32_t size = reader_u32(&message->body);
    uint32_t flags = reader_u32(&message->body);
    reader_take(&message->body, size);
    if (!is_whole(message, error))
        return false;
    /* The protocol's word for a failure is an empty reply. */
    struct span field;
    if (!span_slice(vhost->device->config, offset, size, &field))
        return vhost_reply(vhost->socket, message, span_of("", 0), error);
    AUTO_BUFFER struct buffer reply = {0};
    buffer_put_u32(&reply, offset);
    buffer_put_u32(&reply, size);
    buffer_put_u32(&reply, flags);
    buffer_put(&reply, field);
    return vhost_reply(vhost->socket, message, buffer_span(&reply), error);
}

/* Every request that the front end may make. */
static bool (*const handlers[VHOST_REQUEST_LIMIT])(struct vhost_user *, struct vhost_message *,
                                                   struct error *) = {
    [VHOST_GET_FEATURES] = get_features,
    [VHOST_SET_FEATURES] = set_features,
    [VHOST_GET_PROTOCOL_FEATURES] = get_features,
    [VHOST_SET_PROTOCOL_FEATURES] = set_protocol_features,
    [VHOST_SET_OWNER] = ignore,
    [VHOST_RESET_OWNER] = ignore,
    [VHOST_GET_CONFIG] = get_config,
    [VHOST_SET_MEM_TABLE] = set_memory,
    [VHOST_SET_VRING_ADDR] = set_addresses,
    [VHOST_SET_VRING_NUM] = ring_state,
    [VHOST_SET_VRING_BASE] = ring_state,
    [VHOST_GET_VRING_BASE] = ring_state,
    [VHOST_SET_VRING_ENABLE] = ring_state,
    [VHOST_SET_VRING_KICK] = ring_file,
    [VHOST_SET_VRING_CALL] = ring_file,
    [VHOST_SET_VRING_ERR] = ignore,
};

bool vhost_user_answer(struct vhost_user *vhost, struct error *error)
{
    struct vhost_message message;
    bool received = vhost_receive(vhost->socket, &message, error);
    bool known = received && message.request < COUNT_OF(handlers) && handlers[message.request];
    if (received && !known)
        error_set(error, ERROR_IO, "vhost-user request %u was not offered", message.request);
    bool obeyed = known && handlers[message.request](vhost, &message, error);
    fd_release(&message.file);
    return obeyed;
}

bool vhost_user_take_kicks(struct vhost_user *vhost, struct error *error)
{
    struct epoll_event ready[VIRTIO_MAX_QUEUES];
    epoll_wait(vhost->kicks, ready, COUNT_OF(ready), 0);
    return vhost->device->serve(vhost->device, error);
}

void vhost_user_interrupt(struct vhost_user *vhost)
{
    for (size_t i = 0; i < vhost->device->queue_count; i++) {
        if (virtqueue_take_notification(&vhost->device->queues[i]))
            call(&vhost->rings[i]);
    }
}

bool vhost_user_open(struct vhost_user *vhost, struct virtio_device *device,
                     const struct guest_memory *memory, int socket, struct error *error)
{
    *vhost = (struct vhost_user){.device = device, .memory = memory, .socket = socket};
    for (size_t i = 0; i < COUNT_OF(vhost->rings); i++)
        vhost->rings[i].kick = vhost->rings[i].call = -1;
    vhost->kicks = epoll_create1(EPOLL_CLOEXEC);
    return vhost->kicks >= 0 || fail_errno(error, "cannot make the vhost-user back end");
}

void vhost_user_close(struct vhost_user *vhost)
{
    for (size_t i = 0; i < COUNT_OF(vhost->rings); i++) {
        fd_release(&vhost->rings[i].kick);
        fd_release(&vhost->rings[i].call);
    }
    fd_release(&vhost->kicks);
}
