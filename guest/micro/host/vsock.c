/* The virtio-vsock driver (virtio 1.2, 5.10). The host is trusted here; it is not the other way. */
#include "guest/micro/host/vsock.h"

#include <linux/virtio_ids.h>
#include <linux/virtio_vsock.h>
#include <poll.h>

#include "guest/abi/channel.h"
#include "guest/micro/host/virtio.h"
#include "guest/micro/memory/heap.h"
#include "guest/micro/process/time.h"
#include "guest/micro/x86/interrupts.h"

enum {
    RECEIVE_QUEUE,
    TRANSMIT_QUEUE
};

#define RECEIVE_BUFFERS 16
#define RECEIVE_BUFFER_SIZE (32 * KIB)
#define TRANSMIT_DESCRIPTORS 2
#define FIRST_PORT 1024
/* Most answers come sooner than this, and halting and being woken takes about as long. */
#define SPIN_TIME (200 * MICROSECOND)

struct connection {
    struct link link;
    uint32_t port;
    bool established;
    bool owes_credit;
    uint32_t host_shutdown; /* VIRTIO_VSOCK_SHUTDOWN_* */
    struct wait_queue changes;

    /* The counters run freely and wrap. */
    uint32_t sent, host_consumed, host_window;
    uint32_t received, consumed, announced;
    uint32_t ring_origin; /* the count at which the ring was last empty */
    uint32_t window;
    uint8_t *ring;
};

static struct virtqueue receive_queue, transmit_queue;
static uint8_t *receive_buffers;
static struct list connections;
static bool credit_is_owed;

static struct virtio_vsock_hdr *receive_buffer(uint16_t index)
{
    return (struct virtio_vsock_hdr *)(receive_buffers + index * RECEIVE_BUFFER_SIZE);
}

void vsock_init(physical_address registers)
{
    virtio_init(registers, VIRTIO_ID_VSOCK);
    virtio_add_queue(&receive_queue, RECEIVE_QUEUE, RECEIVE_BUFFERS);
    virtio_add_queue(&transmit_queue, TRANSMIT_QUEUE, TRANSMIT_DESCRIPTORS);
    receive_buffers = heap_new(RECEIVE_BUFFERS * RECEIVE_BUFFER_SIZE);
    for (uint16_t i = 0; i < RECEIVE_BUFFERS; i++) {
        virtqueue_describe(&receive_queue, i, receive_buffer(i), RECEIVE_BUFFER_SIZE,
                           VRING_DESC_F_WRITE);
        virtqueue_offer(&receive_queue, i);
    }
    virtio_start();
}

static size_t ring_offset(const struct connection *connection, uint32_t count)
{
    return (count - connection->ring_origin) & (connection->window - 1);
}

static void store(struct connection *connection, const uint8_t *bytes, size_t length)
{
    INVARIANT(length <= connection->window - vsock_unread(connection));
    size_t offset = ring_offset(connection, connection->received);
    size_t before_wrap = min_of(length, connection->window - offset);
    memcpy(connection->ring + offset, bytes, before_wrap);
    memcpy(connection->ring, bytes + before_wrap, length - before_wrap);
    connection->received += (uint32_t)length;
}

static void take_packet(struct connection *connection, const struct virtio_vsock_hdr *packet)
{
    connection->host_window = packet->buf_alloc;
    connection->host_consumed = packet->fwd_cnt;
    switch (packet->op) {
    case VIRTIO_VSOCK_OP_RESPONSE:
        connection->established = true;
        break;
    case VIRTIO_VSOCK_OP_RW:
        store(connection, (const uint8_t *)(packet + 1), packet->len);
        break;
    case VIRTIO_VSOCK_OP_SHUTDOWN:
        connection->host_shutdown |= packet->flags;
        break;
    case VIRTIO_VSOCK_OP_RST:
        connection->host_shutdown = VIRTIO_VSOCK_SHUTDOWN_RCV | VIRTIO_VSOCK_SHUTDOWN_SEND;
        break;
    case VIRTIO_VSOCK_OP_CREDIT_REQUEST:
        connection->owes_credit = credit_is_owed = true;
        break;
    default:
        break;
    }
    wait_queue_wake(&connection->changes, POLLIN | POLLOUT);
}

/* Sends nothing, so it may run in the middle of a transmission. */
static bool take_packets(void)
{
    if (!virtqueue_has_used(&receive_queue))
        return false;
    do {
        uint16_t index = virtqueue_take_used(&receive_queue);
        const struct virtio_vsock_hdr *packet = receive_buffer(index);
        list_for_each (connection, &connections, struct connection, link) {
            if (connection->port == packet->dst_port)
                take_packet(connection, packet);
        }
        virtqueue_offer(&receive_queue, index);
    } while (virtqueue_has_used(&receive_queue));
    virtqueue_notify(&receive_queue);
    return true;
}

/* One packet at a time, straight from the caller's memory. The device takes it during the exit. */
static void transmit(struct connection *connection, uint16_t operation, const void *bytes,
                     size_t length)
{
    struct virtio_vsock_hdr header = {
        .src_cid = CHANNEL_GUEST_CID,
        .dst_cid = CHANNEL_HOST_CID,
        .src_port = connection->port,
        .dst_port = CHANNEL_PORT,
        .len = (uint32_t)length,
        .type = VIRTIO_VSOCK_TYPE_STREAM,
        .op = operation,
        .buf_alloc = connection->window,
        .fwd_cnt = connection->consumed,
    };
    connection->announced = connection->consumed;
    connection->owes_credit = false;
    connection->sent += (uint32_t)length;
    virtqueue_describe(&transmit_queue, 0, &header, sizeof header, length ? VRING_DESC_F_NEXT : 0);
    if (length)
        virtqueue_describe(&transmit_queue, 1, bytes, length, 0);

    /* An answer is likely, and we shall look for it before the agent runs. */
    virtqueue_set_interrupts(&receive_queue, false);
    virtqueue_offer(&transmit_queue, 0);
    virtqueue_notify(&transmit_queue);
    while (!virtqueue_has_used(&transmit_queue))
        take_packets();
    virtqueue_take_used(&transmit_queue);
}

static void pay_credit(void)
{
    while (credit_is_owed) {
        credit_is_owed = false;
        list_for_each (connection, &connections, struct connection, link) {
            if (connection->owes_credit)
                transmit(connection, VIRTIO_VSOCK_OP_CREDIT_UPDATE, NULL, 0);
        }
    }
}

bool vsock_listen(void)
{
    bool owed = credit_is_owed;
    pay_credit();
    virtqueue_set_interrupts(&receive_queue, true);
    return take_packets() || owed;
}

void vsock_stall(void)
{
    virtqueue_set_interrupts(&receive_queue, false);
    uint64_t give_up = time_after(SPIN_TIME);
    while (!credit_is_owed && time_monotonic() < give_up) {
        if (take_packets())
            return;
    }
    while (!vsock_listen())
        interrupts_wait();
}

struct connection *vsock_connect(size_t window)
{
    static uint32_t next_port = FIRST_PORT;
    struct connection *connection = heap_new(sizeof *connection);
    connection->port = next_port++;
    connection->window = (uint32_t)window;
    connection->ring = heap_new(window);
    list_append(&connections, &connection->link);
    transmit(connection, VIRTIO_VSOCK_OP_REQUEST, NULL, 0);
    while (!connection->established && !connection->host_shutdown)
        vsock_stall();
    if (connection->established)
        return connection;
    vsock_close(connection);
    return NULL;
}

void vsock_close(struct connection *connection)
{
    transmit(connection, VIRTIO_VSOCK_OP_RST, NULL, 0);
    list_remove(&connections, &connection->link);
    heap_free(connection->ring);
    heap_free(connection);
}

struct wait_queue *vsock_changes(struct connection *connection)
{
    return &connection->changes;
}

long vsock_room(const struct connection *connection)
{
    if (connection->host_shutdown & VIRTIO_VSOCK_SHUTDOWN_RCV)
        return -EPIPE;
    uint32_t in_flight = connection->sent - connection->host_consumed;
    uint32_t room = connection->host_window > in_flight ? connection->host_window - in_flight : 0;
    return (long)min_of(room, VSOCK_MAX_PACKET);
}

void vsock_send(struct connection *connection, const void *bytes, size_t length)
{
    transmit(connection, VIRTIO_VSOCK_OP_RW, bytes, length);
}

size_t vsock_unread(const struct connection *connection)
{
    return connection->received - connection->consumed;
}

bool vsock_has_ended(const struct connection *connection)
{
    return connection->host_shutdown & VIRTIO_VSOCK_SHUTDOWN_SEND;
}

long vsock_receive(struct connection *connection, struct io *io)
{
    long total = 0;
    while (io->left && vsock_unread(connection)) {
        size_t offset = ring_offset(connection, connection->consumed);
        size_t run = min_of(vsock_unread(connection), connection->window - offset);
        long moved = io_put(io, connection->ring + offset, run);
        if (moved < 0)
            return total ?: moved;
        connection->consumed += (uint32_t)moved;
        total += moved;
    }
    /* Starting again at the front keeps small exchanges on pages that are already touched. */
    if (!vsock_unread(connection))
        connection->ring_origin = connection->consumed;
    if (connection->consumed - connection->announced >= connection->window / 2)
        transmit(connection, VIRTIO_VSOCK_OP_CREDIT_UPDATE, NULL, 0);
    return total;
}
