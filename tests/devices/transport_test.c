/* The registers and rings, as an honest driver and a broken one use them. */
#include <sys/socket.h>

#include "tests/devices/driver.h"

#define RAM_END (RAM_ADDRESS + sizeof(struct ram))

static void expect_fault(struct driver *driver, uint64_t offset, uint32_t value, const char *text)
{
    assert_false(driver_try(driver, offset, value));
    assert_contains(driver->error.text, text);
    assert_int_equal(driver->error.system_code, 0);
}

static void only_ranges_within_one_region_are_translated(void **state)
{
    struct driver *driver = *state;
    const struct guest_memory *memory = &driver->memory;
    assert_ptr_equal(guest_memory_at(memory, RAM_ADDRESS, sizeof(struct ram), GUEST_WRITE),
                     driver->ram);
    assert_ptr_equal(guest_memory_at(memory, IMAGE_ADDRESS + 1, 1, GUEST_READ), driver->image + 1);
    assert_null(guest_memory_at(memory, IMAGE_ADDRESS, 1, GUEST_WRITE));
    assert_null(guest_memory_at(memory, RAM_ADDRESS - 1, 2, GUEST_READ));
    assert_null(guest_memory_at(memory, RAM_END - 1, 2, GUEST_READ));
    assert_null(guest_memory_at(memory, RAM_ADDRESS + 1, UINT64_MAX, GUEST_READ));
    assert_null(guest_memory_at(memory, UINT64_MAX, RAM_ADDRESS + 2, GUEST_READ));
}

static void the_device_introduces_itself(void **state)
{
    assert_int_equal(driver_get(*state, VIRTIO_MMIO_MAGIC_VALUE), 0x74726976);
    assert_int_equal(driver_get(*state, VIRTIO_MMIO_VERSION), 2);
    assert_int_equal(driver_get(*state, VIRTIO_MMIO_DEVICE_ID), 19);
    assert_int_equal(driver_get(*state, VIRTIO_MMIO_CONFIG), CHANNEL_GUEST_CID);
    assert_int_equal(driver_get(*state, VIRTIO_MMIO_CONFIG + 6), 0);
    for (uint32_t i = 0; i < 5; i++) {
        driver_set(*state, VIRTIO_MMIO_DEVICE_FEATURES_SEL, i);
        assert_int_equal(driver_get(*state, VIRTIO_MMIO_DEVICE_FEATURES), i == 1);
        driver_set(*state, VIRTIO_MMIO_QUEUE_SEL, i);
        assert_int_equal(driver_get(*state, VIRTIO_MMIO_QUEUE_NUM_MAX), i < 3 ? 256 : 0);
        assert_int_equal(driver_get(*state, VIRTIO_MMIO_QUEUE_READY), i < 2);
    }
}

static void a_legacy_driver_or_an_unoffered_feature_is_refused(void **state)
{
    const uint32_t choices[][3] = {
        {0, 0, 0}, {1U << VIRTIO_RING_F_INDIRECT_DESC, 1, 0}, {0, 3, 0}, {0, 1, 1}};
    for (size_t i = 0; i < COUNT_OF(choices); i++) {
        driver_set(*state, VIRTIO_MMIO_STATUS, 0);
        for (uint32_t word = 0; word < COUNT_OF(choices[i]); word++) {
            driver_set(*state, VIRTIO_MMIO_DRIVER_FEATURES_SEL, word);
            driver_set(*state, VIRTIO_MMIO_DRIVER_FEATURES, choices[i][word]);
        }
        driver_set(*state, VIRTIO_MMIO_STATUS, VIRTIO_CONFIG_S_FEATURES_OK);
        assert_int_equal(driver_get(*state, VIRTIO_MMIO_STATUS), 0);
        expect_fault(*state, VIRTIO_MMIO_STATUS, VIRTIO_CONFIG_S_DRIVER_OK, "features");
    }
}

static void a_queue_is_untouched_until_the_driver_is_ready_and_once_disabled(void **state)
{
    struct driver *driver = *state;
    struct virtio_vsock_hdr header = link_header(&(struct link){0}, VIRTIO_VSOCK_OP_RST, 0);
    driver_configure(driver);
    driver_set(driver, VIRTIO_MMIO_QUEUE_READY, 1);
    driver_stage(driver, header, span_of_string(""));
    driver_set(driver, VIRTIO_MMIO_QUEUE_NOTIFY, VSOCK_TX);
    assert_int_equal(driver->ram->tx.used.index, 0);
    driver_set(driver, VIRTIO_MMIO_STATUS, VIRTIO_CONFIG_S_DRIVER_OK);
    assert_int_equal(driver->ram->tx.used.index, 1);

    driver_set(driver, VIRTIO_MMIO_QUEUE_READY, 0);
    driver_stage(driver, header, span_of_string(""));
    driver_set(driver, VIRTIO_MMIO_QUEUE_NOTIFY, VSOCK_TX);
    assert_int_equal(driver->ram->tx.used.index, 1);
}

static void every_unsuppressed_notification_interrupts_acknowledged_or_not(void **state)
{
    struct driver *driver = *state;
    struct link link = {.port = 7};
    for (int i = 0; i < 2; i++) {
        assert_false(virtio_mmio_take_interrupt(&driver->mmio));
        link_signal(driver, &link, VIRTIO_VSOCK_OP_RST, 0);
        assert_true(virtio_mmio_take_interrupt(&driver->mmio));
        assert_int_equal(driver_get(driver, VIRTIO_MMIO_INTERRUPT_STATUS), VIRTIO_MMIO_INT_VRING);
    }
    driver_set(driver, VIRTIO_MMIO_INTERRUPT_ACK, VIRTIO_MMIO_INT_VRING);
    driver->ram->tx.available.flags = VRING_AVAIL_F_NO_INTERRUPT;
    link_signal(driver, &link, VIRTIO_VSOCK_OP_RST, 0);
    assert_false(virtio_mmio_take_interrupt(&driver->mmio));
    assert_int_equal(driver_get(driver, VIRTIO_MMIO_INTERRUPT_STATUS), 0);
}

static void new_receive_buffers_need_a_notification_only_when_starved(void **state)
{
    struct driver *driver = *state;
    assert_int_equal(driver->ram->rx.used.flags, VRING_USED_F_NO_NOTIFY);
    link_signal(driver, &(struct link){.port = 7}, VIRTIO_VSOCK_OP_RW, 0);
    assert_int_equal(driver->ram->rx.used.flags, 0);
    driver_post(driver, 1);
    assert_int_equal(driver->ram->rx.used.index, 1);
    assert_int_equal(driver->ram->rx.used.flags, VRING_USED_F_NO_NOTIFY);
}

static void ring_indices_wrap(void **state)
{
    struct link link = {.port = 7};
    driver_post(*state, 3);
    for (size_t i = 0; i < UINT16_MAX + RING_SIZE; i++, link.port++) {
        link_signal(*state, &link, VIRTIO_VSOCK_OP_RW, 0);
        link_expect(*state, &link, VIRTIO_VSOCK_OP_RST, 0);
    }
}

static void a_bad_layout_is_the_drivers_fault(void **state)
{
    const struct {
        uint64_t offset;
        uint32_t value;
        const char *text;
    } cases[] = {
        {VIRTIO_MMIO_QUEUE_NUM, 0, "power of two"},
        {VIRTIO_MMIO_QUEUE_NUM, 48, "power of two"},
        {VIRTIO_MMIO_QUEUE_NUM, 65536, "power of two"},
        {VIRTIO_MMIO_QUEUE_DESC_LOW, 8, "misaligned"},
        {VIRTIO_MMIO_QUEUE_AVAIL_LOW, 1, "misaligned"},
        {VIRTIO_MMIO_QUEUE_USED_LOW, 2, "misaligned"},
        {VIRTIO_MMIO_QUEUE_DESC_LOW, sizeof(struct ram) - 16, "outside RAM"},
        {VIRTIO_MMIO_QUEUE_AVAIL_LOW, sizeof(struct ram) - 16, "outside RAM"},
        {VIRTIO_MMIO_QUEUE_USED_LOW, sizeof(struct ram) - 16, "outside RAM"},
        {VIRTIO_MMIO_QUEUE_USED_HIGH, IMAGE_ADDRESS >> 32, "outside RAM"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        driver_configure(*state);
        driver_set(*state, cases[i].offset, cases[i].value);
        expect_fault(*state, VIRTIO_MMIO_QUEUE_READY, 1, cases[i].text);
    }
}

static void a_bad_chain_is_the_drivers_fault(void **state)
{
    struct driver *driver = *state;
    uint64_t packet = driver_address(driver, driver->ram->tx_bytes);
    const struct {
        enum vsock_queue queue;
        struct vring_desc descriptor;
        const char *text;
    } cases[] = {
        {VSOCK_TX, {packet, 0, VRING_DESC_F_NEXT, 0}, "loops"},
        {VSOCK_TX, {packet, 50, VRING_DESC_F_NEXT, RING_SIZE}, "beyond a table"},
        {VSOCK_TX, {packet, 16, VRING_DESC_F_INDIRECT, 0}, "indirect"},
        {VSOCK_TX, {packet, 50, VRING_DESC_F_WRITE, 0}, "wrong direction"},
        {VSOCK_TX, {packet, UINT32_MAX, 0, 0}, "outside memory"},
        {VSOCK_TX, {UINT64_MAX - 8, 50, 0, 0}, "outside memory"},
        {VSOCK_TX, {packet, HEADER_SIZE - 1, 0, 0}, "no whole header"},
        {VSOCK_TX, {packet, HEADER_SIZE + 3, 0, 0}, "claims 4 bytes and holds 3"},
        {VSOCK_TX, {IMAGE_ADDRESS, HEADER_SIZE, 0, 0}, "own address"},
        {VSOCK_RX, {packet, 100, 0, 0}, "wrong direction"},
        {VSOCK_RX, {packet, HEADER_SIZE, VRING_DESC_F_WRITE, 0}, "too small"},
        {VSOCK_RX, {IMAGE_ADDRESS, 100, VRING_DESC_F_WRITE, 0}, "outside RAM"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        driver_start(driver);
        driver_post(driver, 1);
        driver_stage(driver, link_header(&(struct link){0}, VIRTIO_VSOCK_OP_RW, 0), pattern(0, 4));
        struct ring *ring = cases[i].queue == VSOCK_RX ? &driver->ram->rx : &driver->ram->tx;
        ring->descriptors[0] = cases[i].descriptor;
        expect_fault(driver, VIRTIO_MMIO_QUEUE_NOTIFY, VSOCK_TX, cases[i].text);
    }

    driver_start(driver);
    ring_offer(&driver->ram->tx, RING_SIZE);
    expect_fault(driver, VIRTIO_MMIO_QUEUE_NOTIFY, VSOCK_TX, "beyond a table");
    driver_start(driver);
    driver->ram->tx.available.index = RING_SIZE + 1;
    expect_fault(driver, VIRTIO_MMIO_QUEUE_NOTIFY, VSOCK_TX, "65 chains");
}

static void damage(struct driver *driver, uint64_t *seed)
{
    struct ram *ram = driver->ram;
    uint8_t *targets[] = {ram->tx_bytes, (uint8_t *)ram->tx.descriptors,
                          (uint8_t *)ram->rx.descriptors, (uint8_t *)&ram->tx.available,
                          (uint8_t *)&ram->rx.available};
    uint8_t *target = targets[harness_random(seed) % COUNT_OF(targets)];
    target[harness_random(seed) % HEADER_SIZE] ^= 1 << harness_random(seed) % 8;
}

/* The sanitizers judge this too: RAM and the image are allocations of exactly their size. */
static void random_damage_is_served_or_blamed_on_the_driver(void **state)
{
    struct driver *driver = *state;
    uint64_t seed = 1;
    size_t faults = 0;
    const size_t rounds = 3000;
    for (size_t round = 0; round < rounds; round++) {
        driver_start(driver);
        AUTO_LINK struct link link = link_connect(driver, 7, LINUX_WINDOW);
        bool ok = true;
        for (int step = 0; ok && step < 6; step++) {
            send(link.host, "host", 4, MSG_NOSIGNAL);
            driver->tx_part = 20 + harness_random(&seed) % 100;
            uint16_t op = harness_random(&seed) % 8;
            driver_stage(driver, link_header(&link, op, harness_random(&seed) % 4),
                         pattern(0, harness_random(&seed) % 200));
            damage(driver, &seed);
            ok = vsock_poll(&driver->vsock, &driver->error);
        }
        assert_true(ok || driver->error.system_code == 0);
        faults += !ok;
    }
    assert_in_range(faults, 1, rounds - 1);
    assert_true(span_is_zero(span_of(driver->image, IMAGE_SIZE)));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        driver_test(only_ranges_within_one_region_are_translated),
        driver_test(the_device_introduces_itself),
        driver_test(a_legacy_driver_or_an_unoffered_feature_is_refused),
        driver_test(a_queue_is_untouched_until_the_driver_is_ready_and_once_disabled),
        driver_test(every_unsuppressed_notification_interrupts_acknowledged_or_not),
        driver_test(new_receive_buffers_need_a_notification_only_when_starved),
        driver_test(ring_indices_wrap),
        driver_test(a_bad_layout_is_the_drivers_fault),
        driver_test(a_bad_chain_is_the_drivers_fault),
        driver_test(random_damage_is_served_or_blamed_on_the_driver),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
