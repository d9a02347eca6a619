/* The virtio-vsock driver (virtio 1.2, 5.10). The host is trusted here; it is not the other way. */
#include "guest/micro/host/vsock.h"

#include <linux/virtio_ids.h>
#include <linux/virtio_vsock.h>
#include <poll.h>

#include "guest/abi/channel.h"
#include "guest/micro/host/virtio.h"
#include "guest/micro/memory/frames.h"
#include "guest/micro/memory/heap.h"
#include "guest/micro/process/time.h"
#include "guest/micro/x86/interrupts.h"

enum {
    RECEIVE_QUEUE,
    TRANSMIT_QUEUE
};

#define RECEIVE_BUFFERS 16
#define FIRST_BUFFER_PAGES 8
#define BULK_BUFFER_PAGES 17 /* a header, and the most that the device puts in a packet */
#define TRANSMIT_DESCRIPTORS (1 + VSOCK_MAX_RUNS)
#define FIRST_PORT 1024
/* Most answers come sooner than this, and halting and being woken takes about as long. */
#define SPIN_TIME (200 * MICROSECOND)
#define BULK_PACKET (16 * KIB)
#define BULK_TIME (2 * MILLISECOND)

struct connection {
    struct link link;
    uint32_t port;
    bool established;
    bool was_reset;
    bool host_awaits_credit;
    bool owes_credit;
    uint32_t host_shutdown; /* VIRTIO_VSOCK_SHUTDOWN_* */
    struct wait_queue changes;

    /* The counters run freely and wrap. */
    uint32_t sent, host_consumed, host_window;
    uint32_t announced; /* the inbox's `consumed`, as the host last heard it */
    struct inbox inbox;
};

static struct virtqueue receive_queue, transmit_queue;
static struct list connections;
static bool credit_is_owed;
static bool is_listening;

static void end_bulk(struct timer *timer)
{
    (void)timer;
}

/*
 * Armed while large packets flow. Their agent enters the kernel all the time, so the device need
 * not interrupt it; and if it stops doing so, this timer does.
 */
static struct timer bulk = {.expired = end_bulk};

static void note_packet(size_t length)
{
    if (length >= BULK_PACKET)
        timer_arm(&bulk, time_after(BULK_TIME));
}

static void stop_listening(void)
{
    virtqueue_set_interrupts(&receive_queue, false);
    is_listening = false;
}

static void offer_buffer(uint16_t index, physical_address first, size_t pages)
{
    virtqueue_describe(&receive_queue, index, frame_pointer(first), pages * PAGE_BYTES,
                       VRING_DESC_F_WRITE);
    virtqueue_offer(&receive_queue, index);
}

static bool memory_is_plentiful(void)
{
    return frames_available() > frames_total() / 2;
}

/* A first buffer that was filled makes way for a larger one. */
static void reuse_buffer(uint16_t index, size_t filled)
{
    physical_address old = receive_queue.descriptors[index].addr;
    size_t size = receive_queue.descriptors[index].len;
    physical_address larger = 0;
    if (filled == size && size == FIRST_BUFFER_PAGES * PAGE_BYTES && memory_is_plentiful())
        larger = frames_take(BULK_BUFFER_PAGES);
    if (larger) {
        frames_give_back(old, FIRST_BUFFER_PAGES);
        offer_buffer(index, larger, BULK_BUFFER_PAGES);
    } else {
        virtqueue_offer(&receive_queue, index);
    }
}

void vsock_init(physical_address registers)
{
    virtio_init(registers, VIRTIO_ID_VSOCK);
    virtio_add_queue(&receive_queue, RECEIVE_QUEUE, RECEIVE_BUFFERS);
    virtio_add_queue(&transmit_queue, TRANSMIT_QUEUE, TRANSMIT_DESCRIPTORS);
    for (uint16_t i = 0; i < RECEIVE_BUFFERS; i++)
        offer_buffer(i, heap_take_frames(FIRST_BUFFER_PAGES), FIRST_BUFFER_PAGES);
    virtio_start();
}

static struct connection *find(uint32_t port)
{
    list_for_each (connection, &connections, struct connection, link) {
        if (connection->port == port)
            return connection;
    }
    return NULL;
}

static void owe_credit(struct connection *connection)
{
    connection->owes_credit = credit_is_owed = true;
}

/* Telling the host of room costs an exit, so it waits until there is a good deal of it. */
static void consider_credit(struct connection *connection)
{
    const struct inbox *inbox = &connection->inbox;
    uint32_t news = inbox->consumed - connection->announced;
    if (news >= inbox->size / 2 ||
        (connection->host_awaits_credit && news && inbox_length(inbox) <= inbox->size / 2))
        owe_credit(connection);
}

static void take_packet(struct connection *connection, const struct virtio_vsock_hdr *packet)
{
    unsigned events = packet->fwd_cnt != connection->host_consumed ? POLLOUT : 0;
    connection->host_window = packet->buf_alloc;
    connection->host_consumed = packet->fwd_cnt;
    switch (packet->op) {
    case VIRTIO_VSOCK_OP_RESPONSE:
        connection->established = true;
        break;
    case VIRTIO_VSOCK_OP_RW:
        inbox_add(&connection->inbox, (const uint8_t *)(packet + 1), packet->len);
        note_packet(packet->len);
        events |= POLLIN;
        break;
    case VIRTIO_VSOCK_OP_SHUTDOWN:
        connection->host_shutdown |= packet->flags;
        events = POLLIN | POLLOUT;
        break;
    case VIRTIO_VSOCK_OP_RST:
        connection->was_reset = true;
        connection->host_shutdown = VIRTIO_VSOCK_SHUTDOWN_RCV | VIRTIO_VSOCK_SHUTDOWN_SEND;
        events = POLLIN | POLLOUT;
        break;
    case VIRTIO_VSOCK_OP_CREDIT_REQUEST:
        connection->host_awaits_credit = true;
        consider_credit(connection);
        break;
    default:
        break;
    }
    if (events)
        wait_queue_wake(&connection->changes, events);
}

/* Sends nothing, so it may run in the middle of a transmission. */
static bool take_packets(void)
{
    if (!virtqueue_has_used(&receive_queue))
        return false;
    do {
        uint16_t index = virtqueue_take_used(&receive_queue);
        const struct virtio_vsock_hdr *packet =
            frame_pointer(receive_queue.descriptors[index].addr);
        struct connection *connection = find(packet->dst_port);
        if (connection)
            take_packet(connection, packet);
        reuse_buffer(index, sizeof *packet + packet->len);
    } while (virtqueue_has_used(&receive_queue));
    virtqueue_notify(&receive_queue);
    return true;
}

/* One packet at a time, straight from the caller's memory. The device takes it during the exit. */
static void transmit(struct connection *connection, uint16_t operation, uint32_t flags,
                     const struct io_piece *runs, size_t count)
{
    struct virtio_vsock_hdr header = {
        .src_cid = CHANNEL_GUEST_CID,
        .dst_cid = CHANNEL_HOST_CID,
        .src_port = connection->port,
        .dst_port = CHANNEL_PORT,
        .type = VIRTIO_VSOCK_TYPE_STREAM,
        .op = operation,
        .flags = flags,
        .buf_alloc = connection->inbox.size,
        .fwd_cnt = connection->inbox.consumed,
    };
    virtqueue_describe(&transmit_queue, 0, &header, sizeof header, count ? VRING_DESC_F_NEXT : 0);
    for (size_t i = 0; i < count; i++) {
        virtqueue_describe(&transmit_queue, (uint16_t)(i + 1), (const void *)runs[i].address,
                           runs[i].length, i + 1 < count ? VRING_DESC_F_NEXT : 0);
        header.len += (uint32_t)runs[i].length;
    }
    connection->announced = header.fwd_cnt;
    connection->owes_credit = connection->host_awaits_credit = false;
    connection->sent += header.len;
    note_packet(header.len);

    /* An answer is likely, and we shall look for it before the agent runs. */
    stop_listening();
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
                transmit(connection, VIRTIO_VSOCK_OP_CREDIT_UPDATE, 0, NULL, 0);
        }
    }
}

bool vsock_listen(bool before_halting)
{
    bool owed = credit_is_owed;
    pay_credit();
    virtqueue_set_interrupts(&receive_queue, before_halting || !timer_is_armed(&bulk));
    is_listening = true;
    return take_packets() || owed;
}

bool vsock_is_listening(void)
{
    return is_listening;
}

void vsock_stall(void)
{
    stop_listening();
    uint64_t give_up = time_after(SPIN_TIME);
    while (!credit_is_owed && time_monotonic() < give_up) {
        if (take_packets())
            return;
    }
    if (!vsock_listen(true))
        interrupts_wait();
}

static bool dial(struct connection *connection, uint64_t deadline)
{
    static uint32_t next_port = FIRST_PORT;
    do
        connection->port = next_port++;
    while (find(connection->port));
    list_append(&connections, &connection->link);
    transmit(connection, VIRTIO_VSOCK_OP_REQUEST, 0, NULL, 0);
    take_packets();
    while (!connection->established && !connection->host_shutdown && time_monotonic() < deadline) {
        interrupts_wake_by(deadline);
        vsock_stall();
    }
    return connection->established;
}

struct connection *vsock_connect(size_t window, uint64_t deadline)
{
    struct connection *connection = heap_new(sizeof *connection);
    inbox_grow(&connection->inbox, window);
    if (dial(connection, deadline))
        return connection;
    vsock_close(connection);
    return NULL;
}

bool vsock_reconnect(struct connection *connection)
{
    list_remove(&connections, &connection->link);
    *connection = (struct connection){
        .changes = connection->changes,
        .inbox = {.size = connection->inbox.size, .pages = connection->inbox.pages},
    };
    return dial(connection, FOREVER);
}

void vsock_finish(struct connection *connection)
{
    transmit(connection, VIRTIO_VSOCK_OP_SHUTDOWN, VIRTIO_VSOCK_SHUTDOWN_SEND, NULL, 0);
}

void vsock_close(struct connection *connection)
{
    transmit(connection, VIRTIO_VSOCK_OP_RST, 0, NULL, 0);
    list_remove(&connections, &connection->link);
    inbox_release(&connection->inbox);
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
    return connection->host_window > in_flight ? connection->host_window - in_flight : 0;
}

void vsock_send(struct connection *connection, const struct io_piece *runs, size_t count)
{
    transmit(connection, VIRTIO_VSOCK_OP_RW, 0, runs, count);
}

void vsock_ask(struct connection *connection, const struct io_piece *runs, size_t count)
{
    transmit(connection, VIRTIO_VSOCK_OP_RW, CHANNEL_PACKET_AWAITS_ANSWER, runs, count);
}

size_t vsock_unread(const struct connection *connection)
{
    return inbox_length(&connection->inbox);
}

bool vsock_has_ended(const struct connection *connection)
{
    return connection->host_shutdown & VIRTIO_VSOCK_SHUTDOWN_SEND;
}

bool vsock_was_reset(const struct connection *connection)
{
    return connection->was_reset;
}

long vsock_peek(const struct connection *connection, struct io *io)
{
    return inbox_peek(&connection->inbox, io);
}

void vsock_skip(struct connection *connection, size_t length)
{
    inbox_skip(&connection->inbox, length);
    consider_credit(connection);
}

long vsock_receive(struct connection *connection, struct io *io)
{
    long count = vsock_peek(connection, io);
    if (count > 0)
        vsock_skip(connection, (size_t)count);
    return count;
}

void vsock_widen(struct connection *connection)
{
    struct inbox *inbox = &connection->inbox;
    if (inbox->size < INBOX_MAX_SIZE && inbox->consumed >= inbox->size &&
        inbox_length(inbox) + PAGE_BYTES <= inbox->size && memory_is_plentiful()) {
        inbox_grow(inbox, 2 * (size_t)inbox->size);
        owe_credit(connection);
    }
}
