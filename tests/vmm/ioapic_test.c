/* The I/O APIC, driven as Linux drives it. */
#include "guest/abi/linux_x86.h"
#include "tests/harness.h"
#include "vmm/ioapic_x86.h"

#define SELECT 0x00
#define WINDOW 0x10
#define LOW_WORD (0x10 + 2 * LINUX_VIRTIO_IRQ)
#define HIGH_WORD (LOW_WORD + 1)
#define MASKED 0x10000
#define LOGICAL 0x800

static void put(struct ioapic *ioapic, uint32_t index, uint32_t value)
{
    ioapic_write(ioapic, SELECT, index);
    ioapic_write(ioapic, WINDOW, value);
}

static uint32_t get(struct ioapic *ioapic, uint32_t index)
{
    ioapic_write(ioapic, SELECT, index);
    return ioapic_read(ioapic, WINDOW);
}

static void expect_one_message(struct ioapic *ioapic, uint32_t address, uint32_t data)
{
    struct apic_message message;
    assert_true(ioapic_take_message(ioapic, &message));
    assert_int_equal(message.address, address);
    assert_int_equal(message.data, data);
    assert_false(ioapic_take_message(ioapic, &message));
}

static void a_pulse_goes_where_the_entry_says(void **state)
{
    (void)state;
    struct ioapic ioapic;
    ioapic_reset(&ioapic);
    assert_int_equal(get(&ioapic, 1), 0x170011);
    put(&ioapic, HIGH_WORD, 3 << 24);
    put(&ioapic, LOW_WORD, 0x21);
    assert_false(ioapic_take_message(&ioapic, &(struct apic_message){0}));
    ioapic_pulse(&ioapic);
    expect_one_message(&ioapic, 0xfee03000, 0x21);

    put(&ioapic, LOW_WORD, LOGICAL | 0x122);
    ioapic_pulse(&ioapic);
    expect_one_message(&ioapic, 0xfee03004, 0x122);
}

/* Linux masks the pin while it moves the interrupt to another processor. */
static void a_pulse_under_the_mask_comes_when_that_is_lifted(void **state)
{
    (void)state;
    struct ioapic ioapic;
    ioapic_reset(&ioapic);
    put(&ioapic, LOW_WORD, MASKED | 0x21);
    ioapic_pulse(&ioapic);
    assert_false(ioapic_take_message(&ioapic, &(struct apic_message){0}));
    put(&ioapic, HIGH_WORD, 1 << 24);
    put(&ioapic, LOW_WORD, 0x23);
    expect_one_message(&ioapic, 0xfee01000, 0x23);
}

static void only_wiping_an_entry_that_was_in_use_is_the_end(void **state)
{
    (void)state;
    struct ioapic ioapic;
    ioapic_reset(&ioapic);
    put(&ioapic, LOW_WORD, MASKED);
    put(&ioapic, LOW_WORD, 0x21);
    put(&ioapic, LOW_WORD, MASKED | 0x21);
    put(&ioapic, LOW_WORD + 2, 0x22);
    put(&ioapic, LOW_WORD + 2, MASKED);
    assert_false(ioapic.dismantled);
    put(&ioapic, LOW_WORD, MASKED);
    assert_true(ioapic.dismantled);
}

/* A saved one may hold anything. The sanitized build sees a stray index. */
static void any_state_and_any_access_send_only_to_an_apic(void **state)
{
    (void)state;
    uint64_t seed = 5;
    struct ioapic ioapic;
    for (int round = 0; round < 20000; round++) {
        for (size_t i = 0; round % 100 == 0 && i < sizeof ioapic; i++)
            ((uint8_t *)&ioapic)[i] = (uint8_t)harness_random(&seed);
        uint64_t offset = harness_random(&seed) % 3 * WINDOW;
        ioapic_read(&ioapic, offset);
        ioapic_write(&ioapic, offset, (uint32_t)harness_random(&seed));
        ioapic_pulse(&ioapic);
        struct apic_message message;
        if (ioapic_take_message(&ioapic, &message))
            assert_int_equal(message.address >> 20, MACHINE_APIC_ADDRESS >> 20);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_pulse_goes_where_the_entry_says),
        cmocka_unit_test(a_pulse_under_the_mask_comes_when_that_is_lifted),
        cmocka_unit_test(only_wiping_an_entry_that_was_in_use_is_the_end),
        cmocka_unit_test(any_state_and_any_access_send_only_to_an_apic),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
