#include "tests/devices/driver.h"

#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#define PATTERN_PERIOD 1000003

struct span pattern(uint64_t offset, size_t length)
{
    static uint8_t bytes[PATTERN_PERIOD + VSOCK_WINDOW];
    static uint64_t seed;
    if (seed == 0) {
        seed = 1;
        for (size_t i = 0; i < PATTERN_PERIOD; i++)
            bytes[i] = (uint8_t)harness_random(&seed);
        memcpy(bytes + PATTERN_PERIOD, bytes, VSOCK_WINDOW);
    }
    return span_of(bytes + offset % PATTERN_PERIOD, length);
}

int driver_open(void **state)
{
    struct driver *driver = *state = memory_new(1, sizeof *driver);
    driver->ram = memory_new(1, sizeof *driver->ram);
    driver->image = memory_new(1, IMAGE_SIZE);
    driver->rx_size = HEADER_SIZE + 4 * KIB;
    guest_memory_add(&driver->memory, (struct guest_region){RAM_ADDRESS, sizeof *driver->ram,
                                                            (uint8_t *)driver->ram, GUEST_WRITE});
    guest_memory_add(&driver->memory,
                     (struct guest_region){IMAGE_ADDRESS, IMAGE_SIZE, driver->image, GUEST_READ});
    assert_ok(vsock_open(&driver->vsock, &driver->error), &driver->error);
    driver->mmio = (struct virtio_mmio){.device = &driver->vsock.device, .memory = &driver->memory};
    driver_start(driver);
    return 0;
}

int driver_close(void **state)
{
    struct driver *driver = *state;
    vsock_close(&driver->vsock);
    free(driver->image);
    free(driver->ram);
    free(driver);
    return 0;
}

uint64_t driver_address(const struct driver *driver, const void *in_ram)
{
    return RAM_ADDRESS + ((const uint8_t *)in_ram - (const uint8_t *)driver->ram);
}

uint32_t driver_get(struct driver *driver, uint64_t offset)
{
    uint32_t value;
    virtio_mmio_read(&driver->mmio, offset, &value, sizeof value);
    return value;
}

bool driver_try(struct driver *driver, uint64_t offset, uint32_t value)
{
    return virtio_mmio_write(&driver->mmio, offset, span_of(&value, sizeof value), &driver->error);
}

void driver_set(struct driver *driver, uint64_t offset, uint32_t value)
{
    assert_ok(driver_try(driver, offset, value), &driver->error);
}

static void set_address(struct driver *driver, uint64_t low, const void *in_ram)
{
    driver_set(driver, low, (uint32_t)driver_address(driver, in_ram));
    driver_set(driver, low + sizeof(uint32_t), driver_address(driver, in_ram) >> 32);
}

void driver_configure(struct driver *driver)
{
    driver_set(driver, VIRTIO_MMIO_STATUS, 0);
    driver_set(driver, VIRTIO_MMIO_DRIVER_FEATURES_SEL, 1);
    driver_set(driver, VIRTIO_MMIO_DRIVER_FEATURES, 1);
    driver_set(driver, VIRTIO_MMIO_STATUS, VIRTIO_CONFIG_S_FEATURES_OK);
    driver->rx_seen = 0;
    for (uint32_t queue = VSOCK_RX; queue <= VSOCK_TX; queue++) {
        struct ring *ring = queue == VSOCK_RX ? &driver->ram->rx : &driver->ram->tx;
        memset(ring, 0, sizeof *ring);
        driver_set(driver, VIRTIO_MMIO_QUEUE_SEL, queue);
        driver_set(driver, VIRTIO_MMIO_QUEUE_NUM, RING_SIZE);
        set_address(driver, VIRTIO_MMIO_QUEUE_DESC_LOW, ring->descriptors);
        set_address(driver, VIRTIO_MMIO_QUEUE_AVAIL_LOW, &ring->available);
        set_address(driver, VIRTIO_MMIO_QUEUE_USED_LOW, &ring->used);
    }
}

void driver_start(struct driver *driver)
{
    driver_configure(driver);
    for (uint32_t queue = VSOCK_RX; queue <= VSOCK_TX; queue++) {
        driver_set(driver, VIRTIO_MMIO_QUEUE_SEL, queue);
        driver_set(driver, VIRTIO_MMIO_QUEUE_READY, 1);
    }
    driver_set(driver, VIRTIO_MMIO_STATUS, VIRTIO_CONFIG_S_FEATURES_OK | VIRTIO_CONFIG_S_DRIVER_OK);
}

void ring_offer(struct ring *ring, uint16_t head)
{
    ring->available.heads[ring->available.index++ % RING_SIZE] = head;
}

/* Each buffer owns two descriptors, so at most half a ring of them may be out. */
void driver_post(struct driver *driver, size_t count)
{
    struct ring *ring = &driver->ram->rx;
    for (size_t i = 0; i < count; i++) {
        uint16_t head = ring->available.index * 2 % RING_SIZE;
        uint64_t address = driver_address(driver, driver->ram->rx_slots[head]);
        size_t first = driver->rx_part ? driver->rx_part : driver->rx_size;
        uint16_t flags = VRING_DESC_F_WRITE | (driver->rx_part ? VRING_DESC_F_NEXT : 0);
        ring->descriptors[head] = (struct vring_desc){address, first, flags, head + 1};
        ring->descriptors[head + 1] =
            (struct vring_desc){address + first, driver->rx_size - first, VRING_DESC_F_WRITE, 0};
        ring_offer(ring, head);
    }
    if (!(ring->used.flags & VRING_USED_F_NO_NOTIFY))
        driver_set(driver, VIRTIO_MMIO_QUEUE_NOTIFY, VSOCK_RX);
}

static bool poll_within(struct driver *driver, int milliseconds)
{
    if (poll(&(struct pollfd){.fd = driver->vsock.epoll, .events = POLLIN}, 1, milliseconds) != 1)
        return false;
    assert_ok(vsock_poll(&driver->vsock, &driver->error), &driver->error);
    return true;
}

void driver_poll(struct driver *driver)
{
    poll_within(driver, 0);
}

void driver_wait(struct driver *driver)
{
    /* The limit only turns a hang into a failure. */
    assert_true(poll_within(driver, 60000));
}

bool driver_take(struct driver *driver, struct packet *packet)
{
    struct ring *ring = &driver->ram->rx;
    if (driver->rx_seen == ring->used.index)
        driver_poll(driver);
    if (driver->rx_seen == ring->used.index)
        return false;
    struct vring_used_elem used = ring->used.chains[driver->rx_seen++ % RING_SIZE];
    memcpy(&packet->header, driver->ram->rx_slots[used.id], HEADER_SIZE);
    packet->data = driver->ram->rx_slots[used.id] + HEADER_SIZE;
    assert_int_equal(used.len, HEADER_SIZE + packet->header.len);
    assert_true(used.len <= driver->rx_size);
    driver_post(driver, 1);
    return true;
}

void driver_stage(struct driver *driver, struct virtio_vsock_hdr header, struct span payload)
{
    struct ram *ram = driver->ram;
    header.len = payload.length;
    memcpy(ram->tx_bytes, &header, HEADER_SIZE);
    if (payload.length > 0)
        memcpy(ram->tx_bytes + HEADER_SIZE, payload.data, payload.length);
    size_t total = HEADER_SIZE + payload.length;
    for (size_t i = 0, done = 0; done < total; i++) {
        size_t length = size_min(driver->tx_part ? driver->tx_part : total, total - done);
        uint64_t address = driver_address(driver, ram->tx_bytes + done);
        done += length;
        ram->tx.descriptors[i] =
            (struct vring_desc){address, length, done < total ? VRING_DESC_F_NEXT : 0, i + 1};
    }
    ring_offer(&ram->tx, 0);
}

void driver_send(struct driver *driver, struct virtio_vsock_hdr header, struct span payload)
{
    driver_stage(driver, header, payload);
    driver_set(driver, VIRTIO_MMIO_QUEUE_NOTIFY, VSOCK_TX);
    assert_int_equal(driver->ram->tx.used.index, driver->ram->tx.available.index);
}

int driver_add_spare(struct driver *driver)
{
    int ends[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends), 0);
    /* Small and known, so that one window of bytes is sure to leave a backlog. */
    int size = 32 * KIB;
    assert_int_equal(setsockopt(ends[1], SOL_SOCKET, SO_SNDBUF, &size, sizeof size), 0);
    assert_ok(vsock_add_spare(&driver->vsock, ends[1], &driver->error), &driver->error);
    return ends[0];
}

struct virtio_vsock_hdr link_header(const struct link *link, uint16_t op, uint32_t flags)
{
    return (struct virtio_vsock_hdr){
        .src_cid = CHANNEL_GUEST_CID,
        .dst_cid = CHANNEL_HOST_CID,
        .src_port = link->port,
        .dst_port = CHANNEL_PORT,
        .type = VIRTIO_VSOCK_TYPE_STREAM,
        .op = op,
        .flags = flags,
        .buf_alloc = link->window,
        .fwd_cnt = link->read,
    };
}

void link_signal(struct driver *driver, const struct link *link, uint16_t op, uint32_t flags)
{
    driver_send(driver, link_header(link, op, flags), span_of_string(""));
}

struct link link_connect(struct driver *driver, uint32_t port, uint32_t window)
{
    if (driver->ram->rx.available.index == driver->rx_seen)
        driver_post(driver, RING_SIZE / 4);
    struct link link = {.port = port, .host = driver_add_spare(driver), .window = window};
    link_signal(driver, &link, VIRTIO_VSOCK_OP_REQUEST, 0);
    assert_int_not_equal(driver->ram->rx.used.index, driver->rx_seen);
    link_expect(driver, &link, VIRTIO_VSOCK_OP_RESPONSE, 0);
    return link;
}

void link_release(struct link *link)
{
    fd_release(&link->host);
}

void link_write(struct driver *driver, struct link *link, struct span bytes)
{
    driver_send(driver, link_header(link, VIRTIO_VSOCK_OP_RW, 0), bytes);
    link->sent += bytes.length;
}

bool link_take(struct driver *driver, struct link *link, struct packet *packet)
{
    if (!driver_take(driver, packet))
        return false;
    assert_int_equal(packet->header.src_cid, CHANNEL_HOST_CID);
    assert_int_equal(packet->header.dst_cid, CHANNEL_GUEST_CID);
    assert_int_equal(packet->header.src_port, CHANNEL_PORT);
    assert_int_equal(packet->header.dst_port, link->port);
    link->device_window = packet->header.buf_alloc;
    link->forwarded = packet->header.fwd_cnt;
    return true;
}

struct packet link_expect(struct driver *driver, struct link *link, uint16_t op, uint32_t flags)
{
    struct packet packet = {0};
    assert_true(link_take(driver, link, &packet));
    assert_int_equal(packet.header.op, op);
    assert_int_equal(packet.header.flags, flags);
    return packet;
}

void link_expect_text(struct driver *driver, struct link *link, const char *text)
{
    struct packet packet = link_expect(driver, link, VIRTIO_VSOCK_OP_RW, 0);
    assert_true(span_is(span_of(packet.data, packet.header.len), text));
}

void driver_expect_silence(struct driver *driver)
{
    struct packet packet;
    if (driver_take(driver, &packet))
        fail_msg("an unexpected packet, with operation %u", packet.header.op);
}
