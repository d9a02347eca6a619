/*
 * Rings and packets that change while the device reads them. Each field goes back and forth between
 * a sound value and one that must never be used. So a packet of four bytes arrives whole or is
 * blamed on the driver, unless the device reads some value again after checking it.
 */
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/socket.h>
#include <x86intrin.h>

#include "tests/devices/driver.h"

#define TRAP_FLAG 0x100
#define TEXT "four"

static struct driver *driver;
static uint64_t seed;
static atomic_bool is_over;

struct tally {
    size_t served, refused, wrong;
};

static bool is_sound(void)
{
    return harness_random(&seed) % 6 != 0;
}

static void meddle(void)
{
    struct ram *ram = driver->ram;
    volatile struct ring *tx = &ram->tx;
    volatile uint32_t *claim = (uint32_t *)&ram->tx_bytes[offsetof(struct virtio_vsock_hdr, len)];
    tx->available.heads[tx->used.index % RING_SIZE] = is_sound() ? 0 : UINT16_MAX;
    tx->descriptors[0].addr = is_sound() ? driver_address(driver, ram->tx_bytes) : 0;
    tx->descriptors[0].len = is_sound() ? HEADER_SIZE + strlen(TEXT) : INT32_MAX;
    *claim = is_sound() ? strlen(TEXT) : KIB;
}

static struct link begin(void **state)
{
    driver = *state;
    seed = 1;
    struct link link = link_connect(driver, 7, LINUX_WINDOW);
    link_write(driver, &link, span_of_string(TEXT));
    assert_int_equal(recv(link.host, (char[sizeof TEXT]){0}, sizeof TEXT, 0), strlen(TEXT));
    return link;
}

static void send_again(const struct link *link, uint64_t flags, struct tally *tally)
{
    struct ring *tx = &driver->ram->tx;
    tx->available.index = tx->used.index + 1;
    __writeeflags(__readeflags() | flags);
    bool ok = driver_try(driver, VIRTIO_MMIO_QUEUE_NOTIFY, VSOCK_TX);
    __writeeflags(__readeflags() & ~flags);
    uint8_t bytes[KIB];
    ssize_t count = recv(link->host, bytes, sizeof bytes, 0);
    tally->wrong += ok ? count != strlen(TEXT) : count != -1 || driver->error.system_code != 0;
    ++*(ok ? &tally->served : &tally->refused);
}

static void *meddle_on(void *unused)
{
    while (!is_over)
        meddle();
    return unused;
}

static void another_thread_gains_nothing(void **state)
{
    AUTO_LINK struct link link = begin(state);
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, meddle_on, NULL), 0);
    struct tally tally = {0};
    while (tally.served + tally.refused < 20000 || tally.served == 0 || tally.refused == 0)
        send_again(&link, 0, &tally);
    is_over = true;
    pthread_join(thread, NULL);
    assert_int_equal(tally.wrong, 0);
}

static void on_step(int signal_number)
{
    (void)signal_number;
    meddle();
}

/* A thread seldom hits the gap between two reads, and never on one core. This hits every gap. */
static void a_change_after_every_instruction_gains_nothing(void **state)
{
    AUTO_LINK struct link link = begin(state);
    assert_int_equal(sigaction(SIGTRAP, &(struct sigaction){.sa_handler = on_step}, NULL), 0);
    struct tally tally = {0};
    while (tally.served < 10)
        send_again(&link, TRAP_FLAG, &tally);
    assert_int_equal(tally.wrong, 0);
    assert_true(tally.refused > 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        driver_test(another_thread_gains_nothing),
        driver_test(a_change_after_every_instruction_gains_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
