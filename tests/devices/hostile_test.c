/*
 * A driver that means harm. The device may blame it and stop, but each call returns, and memory and
 * descriptors stay bounded. Malformed chains and layouts are in transport_test.c, and rings that
 * change while they are read in meddling_x86_test.c.
 */
#include <dirent.h>
#include <sys/socket.h>
#include <unistd.h>

#include "tests/devices/driver.h"

#define NOTHING span_of_string("")
#define LAST_OP VIRTIO_VSOCK_OP_CREDIT_REQUEST

static size_t count_open_files(void)
{
    DIR *folder = opendir("/proc/self/fd");
    size_t count = 0;
    while (readdir(folder))
        count++;
    closedir(folder);
    return count;
}

static void assert_served_or_blamed(const struct driver *driver, bool ok)
{
    assert_ok(ok || driver->error.system_code == 0, &driver->error);
    assert_true(span_is_zero(span_of(driver->image, IMAGE_SIZE)));
}

static void discard_packets(struct driver *driver)
{
    for (struct packet packet; driver_take(driver, &packet);)
        continue;
}

/*
 * Each reset lands so that its port is the index of the packets on offer. A driver can so keep the
 * device at work with no processor of its own, as it also can from a second one.
 */
static void a_notification_buys_no_more_than_a_ring_of_packets(void **state)
{
    struct driver *driver = *state;
    struct ram *ram = driver->ram;
    uint64_t index = driver_address(driver, &ram->tx.available.index);
    driver_post(driver, RING_SIZE);
    driver_stage(driver, link_header(&(struct link){.port = 2 * RING_SIZE}, VIRTIO_VSOCK_OP_RW, 0),
                 NOTHING);
    for (size_t i = 0; i < RING_SIZE; i++) {
        ram->tx.descriptors[i] = ram->tx.descriptors[0];
        ram->rx.descriptors[i] = (struct vring_desc){
            index - offsetof(struct virtio_vsock_hdr, dst_port), KIB, VRING_DESC_F_WRITE, 0};
    }
    ram->tx.available.index = RING_SIZE;
    for (size_t turn = 1; turn <= 2; turn++) {
        driver_set(driver, VIRTIO_MMIO_QUEUE_NOTIFY, VSOCK_TX);
        assert_int_equal(ram->tx.used.index, turn * RING_SIZE);
    }
}

static void one_page_given_over_and_over_earns_no_more_than_a_window(void **state)
{
    struct driver *driver = *state;
    struct ram *ram = driver->ram;
    AUTO_LINK struct link link = link_connect(driver, 7, LINUX_WINDOW);
    driver_stage(driver, link_header(&link, VIRTIO_VSOCK_OP_RW, 0), NOTHING);
    for (uint16_t i = 0; i < RING_SIZE; i++)
        ram->tx.descriptors[i] =
            (struct vring_desc){driver_address(driver, ram->tx_bytes), sizeof ram->tx_bytes,
                                i + 1 < RING_SIZE ? VRING_DESC_F_NEXT : 0, i + 1};
    uint32_t length = RING_SIZE * sizeof ram->tx_bytes - HEADER_SIZE;
    memcpy(&ram->tx_bytes[offsetof(struct virtio_vsock_hdr, len)], &length, sizeof length);
    driver_set(driver, VIRTIO_MMIO_QUEUE_NOTIFY, VSOCK_TX);
    link_expect(driver, &link, VIRTIO_VSOCK_OP_RST, 0);
    assert_int_equal(recv(link.host, &length, sizeof length, 0), 0);
}

/* The host's bytes land on the very descriptors and indices that the device is working from. */
static void buffers_that_lie_on_the_rings_reach_nothing_but_ram(void **state)
{
    struct driver *driver = *state;
    size_t faults = 0;
    for (size_t offset = 0; offset < 2 * sizeof(struct ring); offset += 14) {
        driver_start(driver);
        AUTO_LINK struct link link = link_connect(driver, 7, LINUX_WINDOW);
        for (size_t i = 0; i < RING_SIZE; i++)
            driver->ram->rx.descriptors[i] =
                (struct vring_desc){RAM_ADDRESS + offset, 4 * HEADER_SIZE, VRING_DESC_F_WRITE, 0};
        struct span bytes = pattern(offset, KIB);
        assert_int_equal(send(link.host, bytes.data, bytes.length, 0), bytes.length);
        bool ok = vsock_poll(&driver->vsock, &driver->error) &&
                  driver_try(driver, VIRTIO_MMIO_QUEUE_NOTIFY, VSOCK_TX);
        assert_served_or_blamed(driver, ok);
        faults += !ok;
    }
    assert_true(faults > 0);
}

static void boundless_credit_is_given_only_so_many_unread_packets(void **state)
{
    struct driver *driver = *state;
    driver->rx_size = HEADER_SIZE + 1;
    AUTO_LINK struct link link = link_connect(driver, 7, UINT32_MAX);
    struct span bytes = pattern(0, 4 * VSOCK_MAX_UNREAD_PACKETS);
    assert_int_equal(send(link.host, bytes.data, bytes.length, 0), bytes.length);
    const uint32_t lies[] = {0, VSOCK_MAX_UNREAD_PACKETS + 1, INT32_MAX, UINT32_MAX};
    size_t received = 0;
    for (size_t i = 0; i < COUNT_OF(lies); i++) {
        for (struct packet packet; link_take(driver, &link, &packet);)
            received += packet.header.len;
        assert_int_equal(received, VSOCK_MAX_UNREAD_PACKETS);
        link.read = lies[(i + 1) % COUNT_OF(lies)];
        link_signal(driver, &link, VIRTIO_VSOCK_OP_CREDIT_UPDATE, 0);
    }
}

/* The host reads nothing, so what the guest has left behind cannot drain. */
static void abandoned_connections_count_against_the_limit_and_leave_nothing(void **state)
{
    struct driver *driver = *state;
    size_t files = count_open_files();
    struct link links[8];
    for (size_t i = 0; i < COUNT_OF(links); i++) {
        links[i] = link_connect(driver, 7, LINUX_WINDOW);
        link_write(driver, &links[i], pattern(0, VSOCK_WINDOW));
        link_signal(driver, &links[i], VIRTIO_VSOCK_OP_RST, 0);
        discard_packets(driver);
        assert_in_range(driver->vsock.streams[i]->backlog.length, 1, VSOCK_WINDOW);
    }
    size_t refused = 0;
    for (uint32_t port = 0; port < 4 * VSOCK_MAX_STREAMS; port++) {
        link_signal(driver, &(struct link){.port = port}, VIRTIO_VSOCK_OP_REQUEST, 0);
        for (struct packet packet; driver_take(driver, &packet); refused++)
            assert_int_equal(packet.header.op, VIRTIO_VSOCK_OP_RST);
    }
    assert_int_equal(refused, 3 * VSOCK_MAX_STREAMS + COUNT_OF(links));
    assert_int_equal(count_open_files(), files + 2 * COUNT_OF(links));

    for (size_t i = 0; i < COUNT_OF(links); i++)
        link_release(&links[i]);
    driver_poll(driver);
    assert_int_equal(count_open_files(), files);
}

enum phase {
    UNKNOWN_PORT,
    AWAITS_SOCKET,
    AWAITS_RESPONSE, /* for want of a buffer */
    OPEN,
    BACKED_UP,
    HOST_GONE,
    PHASE_COUNT
};

static struct link reach(struct driver *driver, enum phase phase)
{
    driver_start(driver);
    struct link link = {.port = 7, .host = -1};
    if (phase >= OPEN)
        link = link_connect(driver, link.port, LINUX_WINDOW);
    if (phase == AWAITS_RESPONSE)
        link.host = driver_add_spare(driver);
    if (phase == AWAITS_SOCKET || phase == AWAITS_RESPONSE)
        link_signal(driver, &link, VIRTIO_VSOCK_OP_REQUEST, 0);
    if (phase == BACKED_UP)
        link_write(driver, &link, pattern(0, VSOCK_WINDOW / 4));
    if (phase == HOST_GONE)
        link_release(&link);
    driver_poll(driver);
    return link;
}

static void any_two_packets_in_any_phase_leave_nothing_once_reset(void **state)
{
    struct driver *driver = *state;
    const unsigned ops = LAST_OP + 2;
    size_t files = count_open_files();
    for (unsigned turn = 0; turn < PHASE_COUNT * ops * ops; turn++) {
        struct link link = reach(driver, turn / ops / ops);
        driver_send(driver, link_header(&link, turn % ops, turn / ops), pattern(0, 1));
        driver_send(driver, link_header(&link, turn / ops % ops, turn), pattern(0, 1));
        link_signal(driver, &link, VIRTIO_VSOCK_OP_RST, 0);
        link_release(&link);
        driver_poll(driver);
        assert_int_equal(driver->vsock.stream_count, 0);
    }
    assert_int_equal(count_open_files(), files);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        driver_test(a_notification_buys_no_more_than_a_ring_of_packets),
        driver_test(one_page_given_over_and_over_earns_no_more_than_a_window),
        driver_test(buffers_that_lie_on_the_rings_reach_nothing_but_ram),
        driver_test(boundless_credit_is_given_only_so_many_unread_packets),
        driver_test(abandoned_connections_count_against_the_limit_and_leave_nothing),
        driver_test(any_two_packets_in_any_phase_leave_nothing_once_reset),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
