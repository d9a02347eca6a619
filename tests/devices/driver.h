/* A model of a guest's virtio-mmio vsock driver, which works the real device in this process. */
#pragma once

#include <linux/virtio_mmio.h>
#include <linux/virtio_ring.h>

#include "devices/virtio_mmio.h"
#include "devices/vsock.h"
#include "guest/abi/channel.h"
#include "tests/harness.h"

#define RING_SIZE 64
#define SLOT_SIZE (68 * KIB)
#define HEADER_SIZE sizeof(struct virtio_vsock_hdr)
#define LINUX_WINDOW (256 * KIB)

#define RAM_ADDRESS 0x100000000
#define IMAGE_ADDRESS 0x200000000
#define IMAGE_SIZE (4 * KIB)

struct ring {
    struct vring_desc descriptors[RING_SIZE];
    struct {
        uint16_t flags, index, heads[RING_SIZE];
    } available;
    struct {
        uint16_t flags, index;
        struct vring_used_elem chains[RING_SIZE];
    } used;
} __attribute__((aligned(16)));

struct ram {
    struct ring rx, tx;
    uint8_t rx_slots[RING_SIZE][SLOT_SIZE];
    uint8_t tx_bytes[HEADER_SIZE + VSOCK_WINDOW];
};

struct driver {
    struct ram *ram;
    uint8_t *image;
    struct guest_memory memory;
    struct vsock vsock;
    struct virtio_mmio mmio;
    struct error error;
    uint16_t rx_seen;
    size_t rx_size; /* of the buffers that it posts */
    size_t rx_part; /* if not 0, each is two descriptors, divided here */
    size_t tx_part; /* the same for what it sends: the most in one descriptor */
};

/* The guest's end of a connection, and the host's. */
struct link {
    uint32_t port;
    int host;
    uint32_t window, read;
    uint32_t sent, device_window, forwarded;
};

struct packet {
    struct virtio_vsock_hdr header;
    const uint8_t *data; /* until the next one is taken */
};

/* cmocka's set-up and tear-down: `*state` is a running driver, with no buffers posted. */
int driver_open(void **state);
int driver_close(void **state);
#define driver_test(test) cmocka_unit_test_setup_teardown(test, driver_open, driver_close)

uint64_t driver_address(const struct driver *driver, const void *in_ram);
uint32_t driver_get(struct driver *driver, uint64_t offset);
bool driver_try(struct driver *driver, uint64_t offset, uint32_t value);
void driver_set(struct driver *driver, uint64_t offset, uint32_t value);

/* Resets the device and lays out its queues, but enables neither. */
void driver_configure(struct driver *driver);
void driver_start(struct driver *driver);

void ring_offer(struct ring *ring, uint16_t head);

/* Posts receive buffers, and notifies only if the device asks for that. */
void driver_post(struct driver *driver, size_t count);

/* Does the I/O thread's work. The second sleeps until there is some. */
void driver_poll(struct driver *driver);
void driver_wait(struct driver *driver);

/* Takes the next packet, if there is one, and posts a buffer in its place. */
bool driver_take(struct driver *driver, struct packet *packet);

/* Lays out and offers a packet, without notifying. */
void driver_stage(struct driver *driver, struct virtio_vsock_hdr header, struct span payload);
void driver_send(struct driver *driver, struct virtio_vsock_hdr header, struct span payload);

/* Gives the device a spare socket, and returns the host's end. */
int driver_add_spare(struct driver *driver);

struct virtio_vsock_hdr link_header(const struct link *link, uint16_t op, uint32_t flags);
struct link link_connect(struct driver *driver, uint32_t port, uint32_t window);
void link_signal(struct driver *driver, const struct link *link, uint16_t op, uint32_t flags);
void link_write(struct driver *driver, struct link *link, struct span bytes);
bool link_take(struct driver *driver, struct link *link, struct packet *packet);
struct packet link_expect(struct driver *driver, struct link *link, uint16_t op, uint32_t flags);
void link_expect_text(struct driver *driver, struct link *link, const char *text);
void driver_expect_silence(struct driver *driver);

#define AUTO_LINK AUTO(link_release)
void link_release(struct link *link);

/* Bytes of an endless stream that has no short period, up to VSOCK_WINDOW of them. */
struct span pattern(uint64_t offset, size_t length);
