/* A device that is saved, and loaded in place of itself. */
#include "devices/saved_device.h"

#include <unistd.h>

#include "tests/devices/driver.h"

#define PORT 2000

static struct saved_device save_and_replace(struct driver *driver)
{
    struct saved_device saved;
    saved_device_take(&saved, &driver->mmio, &driver->vsock);
    vsock_close(&driver->vsock);
    assert_ok(vsock_open(&driver->vsock, &driver->error), &driver->error);
    driver->mmio = (struct virtio_mmio){.device = &driver->vsock.device, .memory = &driver->memory};
    return saved;
}

static bool load(struct driver *driver, const struct saved_device *saved)
{
    return saved_device_load(saved, &driver->mmio, &driver->vsock, &driver->error);
}

static uint32_t take_reset(struct driver *driver)
{
    struct packet packet;
    assert_true(driver_take(driver, &packet));
    assert_int_equal(packet.header.op, VIRTIO_VSOCK_OP_RST);
    assert_int_equal(packet.header.src_port, CHANNEL_PORT);
    return packet.header.dst_port;
}

/* firecracker#4736 */
static void a_guest_that_waits_on_a_connection_is_interrupted_with_its_reset(void **state)
{
    struct driver *driver = *state;
    driver_post(driver, 4);
    AUTO_LINK struct link link = link_connect(driver, PORT, LINUX_WINDOW);
    assert_true(virtio_mmio_take_interrupt(&driver->mmio));
    struct saved_device saved = save_and_replace(driver);
    assert_ok(load(driver, &saved), &driver->error);
    assert_true(virtio_mmio_take_interrupt(&driver->mmio));
    assert_int_equal(take_reset(driver), PORT);
    driver_expect_silence(driver);
}

/* firecracker#5969 */
static void a_packet_whose_notification_was_lost_is_served_and_silences_nothing(void **state)
{
    struct driver *driver = *state;
    driver_post(driver, 4);
    AUTO_LINK struct link closing = link_connect(driver, PORT, LINUX_WINDOW);
    driver_stage(driver, link_header(&closing, VIRTIO_VSOCK_OP_SHUTDOWN, VSOCK_SHUTDOWN_BOTH),
                 (struct span){0});
    struct saved_device saved = save_and_replace(driver);
    assert_ok(load(driver, &saved), &driver->error);
    assert_int_equal(driver->ram->tx.used.index, driver->ram->tx.available.index);
    assert_false(driver->ram->tx.used.flags & VRING_USED_F_NO_NOTIFY);
    assert_int_equal(take_reset(driver), PORT);
    assert_int_equal(take_reset(driver), PORT);

    AUTO_LINK struct link next = link_connect(driver, PORT + 1, LINUX_WINDOW);
    link_write(driver, &next, span_of_string("new"));
    char bytes[4] = "";
    assert_int_equal(read(next.host, bytes, 3), 3);
    assert_string_equal(bytes, "new");
}

static void every_connection_is_reset_once_however_few_buffers_there_are(void **state)
{
    struct driver *driver = *state;
    for (uint32_t port = 0; port < VSOCK_MAX_STREAMS; port++)
        link_signal(driver, &(struct link){.port = port}, VIRTIO_VSOCK_OP_REQUEST, 0);
    /* The second time, no reset has been delivered yet. */
    for (int round = 0; round < 2; round++) {
        struct saved_device saved = save_and_replace(driver);
        assert_ok(load(driver, &saved), &driver->error);
    }
    driver_post(driver, 1);
    bool seen[VSOCK_MAX_STREAMS] = {0};
    for (size_t i = 0; i < VSOCK_MAX_STREAMS; i++) {
        uint32_t port = take_reset(driver);
        assert_true(port < VSOCK_MAX_STREAMS && !seen[port]);
        seen[port] = true;
    }
    driver_expect_silence(driver);
}

static void a_saved_device_is_held_to_the_drivers_rules(void **state)
{
    struct driver *driver = *state;
    const struct saved_device sound = save_and_replace(driver);
    struct saved_device bad[] = {sound, sound, sound, sound};
    const char *complaints[] = {"connections", "power of two", "outside RAM", "chains are offered"};
    bad[0].port_count = VSOCK_MAX_LOST + 1;
    bad[1].queues[VSOCK_RX].size = 0;
    bad[2].queues[VSOCK_RX].used = IMAGE_ADDRESS;
    bad[3].queues[VSOCK_TX].next += 1;
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        assert_false(load(driver, &bad[i]));
        assert_contains(driver->error.text, complaints[i]);
        save_and_replace(driver);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        driver_test(a_guest_that_waits_on_a_connection_is_interrupted_with_its_reset),
        driver_test(a_packet_whose_notification_was_lost_is_served_and_silences_nothing),
        driver_test(every_connection_is_reset_once_however_few_buffers_there_are),
        driver_test(a_saved_device_is_held_to_the_drivers_rules),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
