/* Bytes and credit on a vsock connection, with a guest that behaves as Linux does. */
#include <sys/socket.h>
#include <unistd.h>

#include "tests/devices/driver.h"

#define LARGE_WRITE (64 * KIB)

static void upload(struct driver *driver, struct link *link, size_t total, size_t packet_size)
{
    static uint8_t heard[VSOCK_WINDOW];
    for (size_t sent = 0, arrived = 0; arrived < total;) {
        size_t before = sent + arrived;
        for (struct packet packet; link_take(driver, link, &packet);)
            assert_int_equal(packet.header.op, VIRTIO_VSOCK_OP_CREDIT_UPDATE);
        /* Linux caps its credit at its own window. */
        size_t room = size_min(link->device_window, link->window) - (link->sent - link->forwarded);
        size_t length = size_min(size_min(room, packet_size), total - sent);
        if (length > 0)
            link_write(driver, link, pattern(sent, length));
        sent += length;

        ssize_t got = read(link->host, heard, sizeof heard);
        if (got > 0) {
            assert_true(span_equal(span_of(heard, got), pattern(arrived, got)));
            arrived += got;
        }
        assert_true(sent + arrived > before);
    }
}

/* What the guest has been given and has not read. */
struct download {
    size_t total, write_size;
    size_t written, received;
    size_t queued_packets;
    size_t credit_requests;
};

/* Lets the host write and the device deliver, until neither can. The guest reads nothing. */
static void fill(struct driver *driver, struct link *link, struct download *download)
{
    for (bool moved = true; moved;) {
        struct span bytes = pattern(
            download->written, size_min(download->write_size, download->total - download->written));
        ssize_t written = write(link->host, bytes.data, bytes.length);
        moved = written > 0;
        download->written += moved ? written : 0;
        for (struct packet packet; link_take(driver, link, &packet); moved = true) {
            if (packet.header.op == VIRTIO_VSOCK_OP_CREDIT_REQUEST) {
                download->credit_requests++;
                link_signal(driver, link, VIRTIO_VSOCK_OP_CREDIT_UPDATE, 0);
                continue;
            }
            assert_int_equal(packet.header.op, VIRTIO_VSOCK_OP_RW);
            assert_true(span_equal(span_of(packet.data, packet.header.len),
                                   pattern(download->received, packet.header.len)));
            download->received += packet.header.len;
            download->queued_packets++;
            size_t charge = link->window > 576 ? download->queued_packets * 576 : 0;
            assert_true((uint32_t)download->received - link->read + charge <= link->window);
        }
    }
}

static void read_all(struct link *link, struct download *download)
{
    assert_true(download->queued_packets > 0);
    link->read = (uint32_t)download->received;
    download->queued_packets = 0;
}

static void download_all(struct driver *driver, struct link *link, size_t total)
{
    struct download download = {.total = total, .write_size = LARGE_WRITE};
    while (download.received < total) {
        fill(driver, link, &download);
        read_all(link, &download);
        link_signal(driver, link, VIRTIO_VSOCK_OP_CREDIT_UPDATE, 0);
    }
}

static void a_packet_may_be_divided_among_descriptors_anywhere(void **state)
{
    struct driver *driver = *state;
    const size_t sizes[] = {32767, 32768, 32769, 65536, 98305};
    const size_t parts[] = {0, 4 * KIB, 32 * KIB, HEADER_SIZE + 32 * KIB};
    AUTO_LINK struct link link = link_connect(driver, 7, LINUX_WINDOW);
    for (size_t i = 0; i < COUNT_OF(sizes) * COUNT_OF(parts); i++) {
        driver->tx_part = parts[i % COUNT_OF(parts)];
        upload(driver, &link, sizes[i / COUNT_OF(parts)], sizes[i / COUNT_OF(parts)]);
    }
    for (driver->tx_part = 1; driver->tx_part <= HEADER_SIZE + 1; driver->tx_part++)
        upload(driver, &link, 20, 20);
}

static void a_receive_buffer_may_be_one_descriptor_or_divided_anywhere(void **state)
{
    struct driver *driver = *state;
    const size_t parts[] = {0, 1, HEADER_SIZE - 1, HEADER_SIZE, HEADER_SIZE + 1, 3000};
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        driver_start(driver);
        driver->rx_part = parts[i];
        AUTO_LINK struct link link = link_connect(driver, 7, LINUX_WINDOW);
        download_all(driver, &link, 100000);
    }
}

static void an_upload_never_stalls_whatever_the_guests_window(void **state)
{
    const uint32_t windows[] = {128, 4 * KIB, 64 * KIB, LINUX_WINDOW, 4 * MIB};
    for (size_t i = 0; i < COUNT_OF(windows); i++) {
        AUTO_LINK struct link link = link_connect(*state, 7, windows[i]);
        upload(*state, &link, 2 * MIB, LARGE_WRITE);
        driver_start(*state);
    }
}

static void a_download_keeps_within_the_guests_window(void **state)
{
    const uint32_t windows[] = {128, 576, 577, 4 * KIB, LINUX_WINDOW, 4 * MIB};
    for (size_t i = 0; i < COUNT_OF(windows); i++) {
        AUTO_LINK struct link link = link_connect(*state, 7, windows[i]);
        download_all(*state, &link, windows[i] < LINUX_WINDOW ? 16 * KIB : 32 * MIB);
        driver_start(*state);
    }
}

/* Linux says nothing when it reads this little, so the device must keep asking. */
static void small_packets_are_counted_and_flow_again_once_silently_read(void **state)
{
    struct driver *driver = *state;
    AUTO_LINK struct link link = link_connect(driver, 7, LINUX_WINDOW);
    struct download download = {.total = 4000 * 128, .write_size = 128};
    fill(driver, &link, &download);
    assert_in_range(download.queued_packets, 300, LINUX_WINDOW / 576);
    assert_true(download.credit_requests > 0);
    while (download.received < download.total) {
        if (download.queued_packets > 0)
            read_all(&link, &download);
        driver_wait(driver);
        fill(driver, &link, &download);
    }
}

static void a_credit_request_is_answered(void **state)
{
    AUTO_LINK struct link link = link_connect(*state, 7, LINUX_WINDOW);
    link_write(*state, &link, span_of_string("four"));
    driver_expect_silence(*state);
    link_signal(*state, &link, VIRTIO_VSOCK_OP_CREDIT_REQUEST, 0);
    link_expect(*state, &link, VIRTIO_VSOCK_OP_CREDIT_UPDATE, 0);
    assert_int_equal(link.forwarded, 4);
    driver_expect_silence(*state);
}

static void credit_counts_on_past_four_gibibytes(void **state)
{
    (void)state;
    struct vsock_credit credit = {.packets_sent = UINT32_MAX - 9, .packets_read = UINT32_MAX - 9};
    vsock_credit_hear(&credit, LINUX_WINDOW, 0);
    for (uint64_t total = 0; total < 9 * GIB; total += 120000) {
        vsock_credit_spend(&credit, 50000);
        vsock_credit_spend(&credit, 70000);
        vsock_credit_hear(&credit, LINUX_WINDOW, (uint32_t)(total + 50001));
        assert_int_equal(vsock_credit_room(&credit), LINUX_WINDOW - 69999 - 2 * 576);
        vsock_credit_hear(&credit, LINUX_WINDOW, (uint32_t)(total + 120000));
        assert_int_equal(vsock_credit_room(&credit), LINUX_WINDOW - 576);

        credit.announced = credit.forwarded;
        credit.forwarded += 120000;
        assert_false(vsock_credit_must_announce(&credit));
        credit.forwarded += 120000;
        assert_true(vsock_credit_must_announce(&credit));
    }
}

static void a_false_count_or_a_shrunken_window_earns_no_credit(void **state)
{
    (void)state;
    struct vsock_credit credit = {0};
    vsock_credit_hear(&credit, 4096, 0);
    vsock_credit_spend(&credit, vsock_credit_room(&credit));
    vsock_credit_hear(&credit, 4096, 5000);
    assert_int_equal(vsock_credit_room(&credit), 0);
    vsock_credit_hear(&credit, 1024, 1);
    assert_int_equal(vsock_credit_room(&credit), 0);
}

static void a_busy_stream_starves_no_other(void **state)
{
    struct driver *driver = *state;
    AUTO_LINK struct link busy = link_connect(driver, 7, LINUX_WINDOW);
    AUTO_LINK struct link quiet = link_connect(driver, 8, LINUX_WINDOW);
    assert_int_equal(write(busy.host, pattern(0, 0).data, LARGE_WRITE), LARGE_WRITE);
    assert_int_equal(write(quiet.host, "x", 1), 1);
    struct packet first = {0};
    struct packet second = {0};
    assert_true(driver_take(driver, &first) && driver_take(driver, &second));
    assert_int_not_equal(first.header.dst_port, second.header.dst_port);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        driver_test(a_packet_may_be_divided_among_descriptors_anywhere),
        driver_test(a_receive_buffer_may_be_one_descriptor_or_divided_anywhere),
        driver_test(an_upload_never_stalls_whatever_the_guests_window),
        driver_test(a_download_keeps_within_the_guests_window),
        driver_test(small_packets_are_counted_and_flow_again_once_silently_read),
        driver_test(a_credit_request_is_answered),
        cmocka_unit_test(credit_counts_on_past_four_gibibytes),
        cmocka_unit_test(a_false_count_or_a_shrunken_window_earns_no_credit),
        driver_test(a_busy_stream_starves_no_other),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
