/* A packet that awaits its answer, which the device may then give within the same notification. */
#include <poll.h>
#include <pthread.h>
#include <unistd.h>

#include "tests/devices/driver.h"

#define LONG_ENOUGH_MS 60000

static void ask(struct driver *driver, struct link *link)
{
    struct virtio_vsock_hdr header =
        link_header(link, VIRTIO_VSOCK_OP_RW, CHANNEL_PACKET_AWAITS_ANSWER);
    driver_send(driver, header, span_of_string("?"));
}

static void *answer(void *argument)
{
    struct link *link = argument;
    char question;
    INVARIANT(poll(&(struct pollfd){link->host, POLLIN, 0}, 1, LONG_ENOUGH_MS) == 1);
    INVARIANT(read(link->host, &question, 1) == 1 && write(link->host, "yes", 3) == 3);
    return NULL;
}

static bool would_wake_the_io_thread(const struct driver *driver)
{
    return poll(&(struct pollfd){driver->vsock.epoll, POLLIN, 0}, 1, 0) == 1;
}

static void the_answer_is_there_when_the_notification_returns(void **state)
{
    struct driver *driver = *state;
    driver->vsock.patience_ms = LONG_ENOUGH_MS;
    driver_post(driver, RING_SIZE);
    AUTO_LINK struct link link = link_connect(driver, 7, LINUX_WINDOW);
    driver_poll(driver);

    pthread_t host;
    assert_int_equal(pthread_create(&host, NULL, answer, &link), 0);
    ask(driver, &link);
    pthread_join(host, NULL);
    assert_int_equal(driver->ram->rx.used.index, driver->rx_seen + 1);
    assert_false(would_wake_the_io_thread(driver));
    link_expect_text(driver, &link, "yes");
}

static void an_answer_that_is_too_slow_comes_the_usual_way(void **state)
{
    struct driver *driver = *state;
    driver->vsock.patience_ms = 1;
    driver_post(driver, RING_SIZE);
    AUTO_LINK struct link link = link_connect(driver, 7, LINUX_WINDOW);
    driver_poll(driver);

    ask(driver, &link);
    assert_int_equal(driver->ram->rx.used.index, driver->rx_seen);
    answer(&link);
    assert_true(would_wake_the_io_thread(driver));
    link_expect_text(driver, &link, "yes");
}

/* Offers a packet of one byte, in a descriptor and a place of its own. */
static void offer(struct driver *driver, uint16_t index, struct virtio_vsock_hdr header)
{
    uint8_t *packet = &driver->ram->tx_bytes[index * (HEADER_SIZE + 1)];
    header.len = 1;
    memcpy(packet, &header, HEADER_SIZE);
    packet[HEADER_SIZE] = '?';
    driver->ram->tx.descriptors[index] =
        (struct vring_desc){.addr = driver_address(driver, packet), .len = HEADER_SIZE + 1};
    ring_offer(&driver->ram->tx, index);
}

static void a_guest_that_asks_twice_and_hangs_up_deafens_no_connection(void **state)
{
    struct driver *driver = *state;
    driver->vsock.patience_ms = 1;
    driver_post(driver, RING_SIZE);
    AUTO_LINK struct link gone = link_connect(driver, 7, LINUX_WINDOW);
    AUTO_LINK struct link kept = link_connect(driver, 8, LINUX_WINDOW);
    driver_poll(driver);

    offer(driver, 0, link_header(&gone, VIRTIO_VSOCK_OP_RW, CHANNEL_PACKET_AWAITS_ANSWER));
    offer(driver, 1, link_header(&kept, VIRTIO_VSOCK_OP_RW, CHANNEL_PACKET_AWAITS_ANSWER));
    offer(driver, 2, link_header(&gone, VIRTIO_VSOCK_OP_RST, 0));
    driver_set(driver, VIRTIO_MMIO_QUEUE_NOTIFY, VSOCK_TX);
    assert_int_equal(driver->vsock.stream_count, 1);
    assert_null(driver->vsock.awaited);
    answer(&kept);
    assert_true(would_wake_the_io_thread(driver));
    link_expect_text(driver, &kept, "yes");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        driver_test(the_answer_is_there_when_the_notification_returns),
        driver_test(an_answer_that_is_too_slow_comes_the_usual_way),
        driver_test(a_guest_that_asks_twice_and_hangs_up_deafens_no_connection),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
