/* How vsock connections begin and end. */
#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "tests/devices/driver.h"

static void host_says(const struct link *link, const char *text)
{
    assert_int_equal(write(link->host, text, strlen(text)), strlen(text));
}

/* An empty text is the end of the stream. */
static void host_hears(const struct link *link, const char *text)
{
    char heard[64] = "";
    assert_int_equal(read(link->host, heard, sizeof heard - 1), strlen(text));
    assert_string_equal(heard, text);
}

static void a_host_half_close_leaves_the_reply_its_way(void **state)
{
    AUTO_LINK struct link link = link_connect(*state, 7, LINUX_WINDOW);
    host_says(&link, "request");
    shutdown(link.host, SHUT_WR);
    link_expect_text(*state, &link, "request");
    link_expect(*state, &link, VIRTIO_VSOCK_OP_SHUTDOWN, VIRTIO_VSOCK_SHUTDOWN_SEND);
    driver_expect_silence(*state);
    link_write(*state, &link, span_of_string("reply"));
    host_hears(&link, "reply");

    fd_release(&link.host);
    link_expect(*state, &link, VIRTIO_VSOCK_OP_SHUTDOWN, VSOCK_SHUTDOWN_BOTH);
}

static void a_guest_half_close_is_the_hosts_end_of_file(void **state)
{
    AUTO_LINK struct link link = link_connect(*state, 7, LINUX_WINDOW);
    link_write(*state, &link, span_of_string("request"));
    link_signal(*state, &link, VIRTIO_VSOCK_OP_SHUTDOWN, VIRTIO_VSOCK_SHUTDOWN_SEND);
    host_hears(&link, "request");
    host_hears(&link, "");
    host_says(&link, "reply");
    link_expect_text(*state, &link, "reply");
}

static void a_guest_that_will_not_read_breaks_the_hosts_writes_only(void **state)
{
    AUTO_LINK struct link link = link_connect(*state, 7, LINUX_WINDOW);
    link_signal(*state, &link, VIRTIO_VSOCK_OP_SHUTDOWN, VIRTIO_VSOCK_SHUTDOWN_RCV);
    assert_int_equal(send(link.host, "x", 1, MSG_NOSIGNAL), -1);
    assert_int_equal(errno, EPIPE);
    driver_expect_silence(*state);
    link_write(*state, &link, span_of_string("still here"));
    host_hears(&link, "still here");
}

static void every_kind_of_close_waits_for_the_backlog(void **state)
{
    struct driver *driver = *state;
    const uint32_t closes[][2] = {
        {VIRTIO_VSOCK_OP_SHUTDOWN, VIRTIO_VSOCK_SHUTDOWN_SEND},
        {VIRTIO_VSOCK_OP_SHUTDOWN, VSOCK_SHUTDOWN_BOTH},
        {VIRTIO_VSOCK_OP_RST, 0},
    };
    for (size_t i = 0; i < COUNT_OF(closes); i++) {
        driver_start(driver);
        AUTO_LINK struct link link = link_connect(driver, 7, LINUX_WINDOW);
        link_write(driver, &link, pattern(0, VSOCK_WINDOW));
        link_signal(driver, &link, closes[i][0], closes[i][1]);
        assert_true(driver->vsock.streams[0]->backlog.length > 0);

        AUTO_BUFFER struct buffer heard = {0};
        for (ssize_t got; (got = read(link.host, buffer_reserve(&heard, MIB), MIB)) != 0;) {
            if (got > 0)
                buffer_commit(&heard, got);
            else
                driver_wait(driver);
        }
        assert_true(span_equal(buffer_span(&heard), pattern(0, VSOCK_WINDOW)));
        assert_int_equal(driver->vsock.stream_count, i == 0);
    }
}

/* SIGPIPE has its default action here, and would end the test. */
static void writing_to_a_closed_host_raises_no_signal_and_loses_no_reply(void **state)
{
    struct driver *driver = *state;
    struct link link = link_connect(driver, 7, LINUX_WINDOW);
    link_write(driver, &link, span_of_string("never read"));
    host_says(&link, "refused");
    link_release(&link);
    for (int i = 0; i < 3; i++)
        link_write(driver, &link, span_of_string("more"));
    link_expect_text(driver, &link, "refused");

    uint32_t closed = 0;
    for (struct packet packet; link_take(driver, &link, &packet); closed = packet.header.flags)
        assert_int_equal(packet.header.op, VIRTIO_VSOCK_OP_SHUTDOWN);
    assert_int_equal(closed, VSOCK_SHUTDOWN_BOTH);
    link_signal(driver, &link, VIRTIO_VSOCK_OP_RST, 0);
    driver_expect_silence(driver);
    assert_int_equal(driver->vsock.stream_count, 0);
}

static void the_reset_that_ends_a_connection_carries_its_credit(void **state)
{
    AUTO_LINK struct link link = link_connect(*state, 7, LINUX_WINDOW);
    link_write(*state, &link, span_of_string("last"));
    link_signal(*state, &link, VIRTIO_VSOCK_OP_SHUTDOWN, VSOCK_SHUTDOWN_BOTH);
    link_expect(*state, &link, VIRTIO_VSOCK_OP_RST, 0);
    assert_int_equal(link.device_window, VSOCK_WINDOW);
    assert_int_equal(link.forwarded, strlen("last"));
}

static void a_closed_port_can_connect_again_at_once(void **state)
{
    AUTO_LINK struct link first = link_connect(*state, 7, LINUX_WINDOW);
    link_write(*state, &first, pattern(0, VSOCK_WINDOW));
    link_signal(*state, &first, VIRTIO_VSOCK_OP_SHUTDOWN, VSOCK_SHUTDOWN_BOTH);
    link_expect(*state, &first, VIRTIO_VSOCK_OP_RST, 0);
    AUTO_LINK struct link second = link_connect(*state, 7, LINUX_WINDOW);
    link_write(*state, &second, span_of_string("new"));
    host_hears(&second, "new");
}

static void only_a_stream_to_the_channel_is_accepted(void **state)
{
    struct driver *driver = *state;
    driver_post(driver, 1);
    AUTO_FD int spare = driver_add_spare(driver);
    struct virtio_vsock_hdr strays[4];
    for (size_t i = 0; i < COUNT_OF(strays); i++)
        strays[i] = link_header(&(struct link){.port = 7}, VIRTIO_VSOCK_OP_REQUEST, 0);
    strays[0].dst_port++;
    strays[1].dst_cid = 1;
    strays[2].type = VIRTIO_VSOCK_TYPE_SEQPACKET;
    strays[3].op = VIRTIO_VSOCK_OP_RW;
    for (size_t i = 0; i < COUNT_OF(strays); i++) {
        driver_send(driver, strays[i], span_of_string(""));
        struct packet packet = {0};
        assert_true(driver_take(driver, &packet));
        assert_int_equal(packet.header.op, VIRTIO_VSOCK_OP_RST);
        assert_int_equal(packet.header.src_port, strays[i].dst_port);
        assert_int_equal(packet.header.dst_port, 7);
    }
    link_signal(driver, &(struct link){.port = 7}, VIRTIO_VSOCK_OP_RST, 0);
    driver_expect_silence(driver);
    assert_int_equal(driver->vsock.spares_taken, 0);
}

static void connects_wait_for_sockets_in_order_and_within_a_bound(void **state)
{
    struct driver *driver = *state;
    driver_post(driver, 1);
    for (uint32_t port = 0; port <= VSOCK_MAX_STREAMS; port++)
        link_signal(driver, &(struct link){.port = port}, VIRTIO_VSOCK_OP_REQUEST, 0);
    link_expect(driver, &(struct link){.port = VSOCK_MAX_STREAMS}, VIRTIO_VSOCK_OP_RST, 0);
    driver_expect_silence(driver);

    link_signal(driver, &(struct link){.port = 0}, VIRTIO_VSOCK_OP_RST, 0);
    for (uint32_t port = 1; port <= 2; port++) {
        AUTO_LINK struct link link = {.port = port, .host = driver_add_spare(driver)};
        link_expect(driver, &link, VIRTIO_VSOCK_OP_RESPONSE, 0);
        assert_int_equal(driver->vsock.spares_taken, port);
    }
}

static void a_breach_of_the_protocol_resets_the_connection(void **state)
{
    const uint16_t breaches[] = {VIRTIO_VSOCK_OP_REQUEST, VIRTIO_VSOCK_OP_RESPONSE, 99};
    for (size_t i = 0; i < COUNT_OF(breaches); i++) {
        AUTO_LINK struct link link = link_connect(*state, 7, LINUX_WINDOW);
        link_signal(*state, &link, breaches[i], 0);
        link_expect(*state, &link, VIRTIO_VSOCK_OP_RST, 0);
        host_hears(&link, "");
    }

    AUTO_LINK struct link closed = link_connect(*state, 8, LINUX_WINDOW);
    link_signal(*state, &closed, VIRTIO_VSOCK_OP_SHUTDOWN, VIRTIO_VSOCK_SHUTDOWN_SEND);
    link_write(*state, &closed, span_of_string("after the end"));
    link_expect(*state, &closed, VIRTIO_VSOCK_OP_RST, 0);

    AUTO_LINK struct link greedy = link_connect(*state, 9, LINUX_WINDOW);
    link_write(*state, &greedy, pattern(0, VSOCK_WINDOW));
    link_write(*state, &greedy, pattern(0, VSOCK_WINDOW));
    link_expect(*state, &greedy, VIRTIO_VSOCK_OP_RST, 0);

    struct link early = {.port = 10};
    link_signal(*state, &early, VIRTIO_VSOCK_OP_REQUEST, 0);
    link_write(*state, &early, span_of_string("before the response"));
    link_expect(*state, &early, VIRTIO_VSOCK_OP_RST, 0);
}

static void replies_without_buffers_are_bounded_and_none_is_lost(void **state)
{
    struct driver *driver = *state;
    struct link link = {.port = 7};
    struct ring *tx = &driver->ram->tx;
    for (size_t i = 0; i < VSOCK_MAX_RESETS + RING_SIZE; i++) {
        driver_stage(driver, link_header(&link, VIRTIO_VSOCK_OP_RW, 0), span_of_string(""));
        driver_set(driver, VIRTIO_MMIO_QUEUE_NOTIFY, VSOCK_TX);
    }
    assert_int_equal(tx->used.index, VSOCK_MAX_RESETS);

    driver_post(driver, 1);
    for (size_t i = 0; i < VSOCK_MAX_RESETS + RING_SIZE; i++)
        link_expect(driver, &link, VIRTIO_VSOCK_OP_RST, 0);
    driver_expect_silence(driver);
}

static void a_device_reset_ends_connections_and_keeps_spares(void **state)
{
    struct driver *driver = *state;
    AUTO_LINK struct link link = link_connect(driver, 7, LINUX_WINDOW);
    AUTO_FD int spare = driver_add_spare(driver);
    driver_start(driver);
    host_hears(&link, "");
    driver_post(driver, 1);
    link_signal(driver, &link, VIRTIO_VSOCK_OP_REQUEST, 0);
    link_expect(driver, &link, VIRTIO_VSOCK_OP_RESPONSE, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        driver_test(a_host_half_close_leaves_the_reply_its_way),
        driver_test(a_guest_half_close_is_the_hosts_end_of_file),
        driver_test(a_guest_that_will_not_read_breaks_the_hosts_writes_only),
        driver_test(every_kind_of_close_waits_for_the_backlog),
        driver_test(writing_to_a_closed_host_raises_no_signal_and_loses_no_reply),
        driver_test(the_reset_that_ends_a_connection_carries_its_credit),
        driver_test(a_closed_port_can_connect_again_at_once),
        driver_test(only_a_stream_to_the_channel_is_accepted),
        driver_test(connects_wait_for_sockets_in_order_and_within_a_bound),
        driver_test(a_breach_of_the_protocol_resets_the_connection),
        driver_test(replies_without_buffers_are_bounded_and_none_is_lost),
        driver_test(a_device_reset_ends_connections_and_keeps_spares),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
