/* The vhost-user transport, with this test as a front end that may be hostile. */
#include <errno.h>
#include <linux/virtio_config.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include "devices/vhost_user.h"
#include "tests/devices/driver.h"

#define FRONT_ADDRESS 0x7000000000
#define FEATURES (UINT64_C(1) << VIRTIO_F_VERSION_1 | VHOST_FEATURE_PROTOCOL)
#define PAIR(low, high) ((uint64_t)(high) << 32 | (low))

/* The driver's memory and device, taken from its own transport. */
struct front {
    struct driver *driver;
    struct vhost_user vhost;
    int socket, kick, call;
    struct error error;
};

static int front_open(void **state)
{
    struct front *front = memory_new(1, sizeof *front);
    driver_open((void **)&front->driver);
    struct driver *driver = front->driver;
    driver_configure(driver);
    int ends[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    front->socket = ends[0];
    front->kick = eventfd(0, 0);
    front->call = eventfd(0, EFD_NONBLOCK);
    assert_true(vhost_user_open(&front->vhost, &driver->vsock.device, &driver->memory, ends[1],
                                &front->error));
    *state = front;
    return 0;
}

static int front_close(void **state)
{
    AUTO_FREE struct front *front = *state;
    int files[] = {front->socket, front->kick, front->call, front->vhost.socket};
    for (size_t i = 0; i < COUNT_OF(files); i++)
        close(files[i]);
    vhost_user_close(&front->vhost);
    return driver_close((void **)&front->driver);
}

static bool ask_with(struct front *front, uint32_t request, struct span body, int file)
{
    struct vhost_header header = {request, VHOST_VERSION, (uint32_t)body.length};
    struct iovec parts[] = {{&header, sizeof header}, {(void *)body.data, body.length}};
    union {
        struct cmsghdr header;
        uint8_t room[CMSG_SPACE(sizeof file)];
    } rights = {.header = {CMSG_LEN(sizeof file), SOL_SOCKET, SCM_RIGHTS}};
    memcpy(CMSG_DATA(&rights.header), &file, sizeof file);
    struct msghdr packet = {
        .msg_iov = parts,
        .msg_iovlen = COUNT_OF(parts),
        .msg_control = &rights,
        .msg_controllen = file < 0 ? 0 : sizeof rights,
    };
    assert_true(sendmsg(front->socket, &packet, 0) > 0);
    return vhost_user_answer(&front->vhost, &front->error);
}

#define WORDS(...) span_of((uint64_t[]){__VA_ARGS__}, sizeof((uint64_t[]){__VA_ARGS__}))
#define tell(front, request, body, file) \
    assert_ok(ask_with(front, request, body, file), &(front)->error)

static uint64_t take_reply(struct front *front, size_t size)
{
    uint8_t reply[sizeof(struct vhost_header) + VHOST_MAX_BODY];
    size_t length = sizeof(struct vhost_header) + size;
    assert_int_equal(recv(front->socket, reply, sizeof reply, MSG_DONTWAIT), length);
    uint64_t last;
    memcpy(&last, &reply[length - sizeof last], sizeof last);
    return last;
}

static uint64_t seen_by_front(const struct front *front, const void *in_ram)
{
    return driver_address(front->driver, in_ram) - RAM_ADDRESS + FRONT_ADDRESS;
}

static void describe_ring(struct front *front, unsigned index, uint16_t base)
{
    const struct ring *ring = index == VSOCK_RX ? &front->driver->ram->rx : &front->driver->ram->tx;
    tell(front, VHOST_SET_FEATURES, WORDS(FEATURES), -1);
    tell(front, VHOST_SET_MEM_TABLE, WORDS(1, RAM_ADDRESS, sizeof(struct ram), FRONT_ADDRESS, 0),
         front->kick);
    tell(front, VHOST_SET_VRING_NUM, WORDS(PAIR(index, RING_SIZE)), -1);
    tell(front, VHOST_SET_VRING_BASE, WORDS(PAIR(index, base)), -1);
    tell(front, VHOST_SET_VRING_ADDR,
         WORDS(index, seen_by_front(front, ring->descriptors), seen_by_front(front, &ring->used),
               seen_by_front(front, &ring->available), 0),
         -1);
    tell(front, VHOST_SET_VRING_CALL, WORDS(index), front->call);
    tell(front, VHOST_SET_VRING_ENABLE, WORDS(PAIR(index, 1)), -1);
}

static void start_ring(struct front *front, unsigned index, uint16_t base)
{
    describe_ring(front, index, base);
    tell(front, VHOST_SET_VRING_KICK, WORDS(index), front->kick);
}

static uint16_t stop_ring(struct front *front, unsigned index)
{
    tell(front, VHOST_GET_VRING_BASE, WORDS(index), -1);
    return (uint16_t)(take_reply(front, sizeof(uint64_t)) >> 32);
}

static void kick(struct front *front)
{
    struct pollfd kicks = {front->vhost.kicks, POLLIN, 0};
    eventfd_write(front->kick, 1);
    if (poll(&kicks, 1, 0) == 1)
        assert_ok(vhost_user_take_kicks(&front->vhost, &front->error), &front->error);
    assert_int_equal(poll(&kicks, 1, 0), 0);
    vhost_user_interrupt(&front->vhost);
}

static void stage(struct front *front, const struct link *link, uint16_t op, const char *text)
{
    struct virtio_vsock_hdr header = link_header(link, op, 0);
    header.len = (uint32_t)strlen(text);
    driver_stage(front->driver, header, span_of_string(text));
}

static void it_offers_only_version_1_and_the_guests_address(void **state)
{
    struct front *front = *state;
    tell(front, VHOST_GET_FEATURES, span_of("", 0), -1);
    assert_int_equal(take_reply(front, sizeof(uint64_t)), FEATURES);
    uint32_t config[] = {0, sizeof(uint64_t), 0, 0, 0};
    tell(front, VHOST_GET_CONFIG, span_of(config, sizeof config), -1);
    assert_int_equal(take_reply(front, sizeof config), CHANNEL_GUEST_CID);
}

static void a_read_beyond_the_configuration_gets_an_empty_reply(void **state)
{
    struct front *front = *state;
    tell(front, VHOST_GET_CONFIG, WORDS(PAIR(UINT32_MAX, 4), 0), -1);
    assert_int_equal(take_reply(front, 0), VHOST_VERSION | VHOST_FLAG_REPLY);
}

static void a_front_end_without_protocol_features_has_its_rings_enabled_at_once(void **state)
{
    struct front *front = *state;
    start_ring(front, VSOCK_TX, 0);
    tell(front, VHOST_SET_VRING_ENABLE, WORDS(PAIR(VSOCK_TX, 0)), -1);
    tell(front, VHOST_RESET_OWNER, span_of("", 0), -1);
    stage(front, &(struct link){0}, VIRTIO_VSOCK_OP_RST, "");
    kick(front);
    assert_int_equal(front->driver->ram->tx.used.index, 0);
    tell(front, VHOST_SET_FEATURES, WORDS(FEATURES & ~VHOST_FEATURE_PROTOCOL), -1);
    assert_int_equal(front->driver->ram->tx.used.index, 1);
}

static void a_connection_outlives_a_stop_but_not_a_new_driver(void **state)
{
    struct front *front = *state;
    start_ring(front, VSOCK_RX, 0);
    start_ring(front, VSOCK_TX, 0);
    driver_post(front->driver, 1);
    AUTO_LINK struct link link = {
        .port = 7, .host = driver_add_spare(front->driver), .window = LINUX_WINDOW};
    stage(front, &link, VIRTIO_VSOCK_OP_REQUEST, "");
    kick(front);
    eventfd_t calls;
    assert_int_equal(eventfd_read(front->call, &calls), 0);
    link_expect(front->driver, &link, VIRTIO_VSOCK_OP_RESPONSE, 0);

    char bytes[8];
    uint16_t base = stop_ring(front, VSOCK_TX);
    stage(front, &link, VIRTIO_VSOCK_OP_RW, "late");
    kick(front);
    assert_int_equal(recv(link.host, bytes, sizeof bytes, MSG_DONTWAIT), -1);
    start_ring(front, VSOCK_TX, base);
    assert_int_equal(recv(link.host, bytes, sizeof bytes, MSG_DONTWAIT), strlen("late"));

    stop_ring(front, VSOCK_TX);
    describe_ring(front, VSOCK_TX, 0);
    assert_int_equal(recv(link.host, bytes, sizeof bytes, MSG_DONTWAIT), 0);
}

static void a_bad_request_is_refused_as_the_front_ends_fault(void **state)
{
    struct front *front = *state;
    describe_ring(front, VSOCK_TX, 0);
    const struct {
        uint32_t request;
        struct span body;
        const char *says;
    } cases[] = {
        {6, WORDS(0), "not offered"},
        {UINT32_MAX, WORDS(0), "not offered"},
        {VHOST_SET_FEATURES, WORDS(0), "agreeing"},
        {VHOST_SET_FEATURES, WORDS(FEATURES | 1U << VIRTIO_RING_F_EVENT_IDX), "agreeing"},
        {VHOST_SET_FEATURES, WORDS(FEATURES | UINT64_C(1) << VIRTIO_F_RING_PACKED), "agreeing"},
        {VHOST_SET_PROTOCOL_FEATURES, WORDS(VHOST_PROTOCOL_CONFIG | 8), "not offered"},
        {VHOST_SET_FEATURES, WORDS(FEATURES, 0), "malformed"},
        {VHOST_SET_VRING_NUM, WORDS(PAIR(VSOCK_QUEUE_COUNT, 8)), "malformed"},
        {VHOST_SET_VRING_ADDR, WORDS(0, FRONT_ADDRESS - 16, FRONT_ADDRESS, FRONT_ADDRESS, 0),
         "outside"},
        {VHOST_SET_VRING_KICK, WORDS(VSOCK_TX), "malformed"},
        {VHOST_SET_VRING_KICK, WORDS(VSOCK_TX | VHOST_RING_NO_FILE), "no kick"},
        {VHOST_GET_CONFIG, WORDS(PAIR(0, 8), 0), "malformed"},
        {VHOST_SET_MEM_TABLE, WORDS(VHOST_MAX_REGIONS + 1), "malformed"},
        {VHOST_SET_MEM_TABLE, WORDS(2, 0, 0, 0, 0), "malformed"},
        {VHOST_SET_OWNER, span_of(front->driver->ram->tx_bytes, VHOST_MAX_BODY + 1), "513 bytes"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_false(ask_with(front, cases[i].request, cases[i].body, -1));
        assert_contains(front->error.text, cases[i].says);
        assert_int_equal(front->error.system_code, 0);
    }
}

static void a_false_memory_table_reaches_nothing_but_ram(void **state)
{
    struct front *front = *state;
    describe_ring(front, VSOCK_TX, 0);
    const uint64_t lies[] = {IMAGE_ADDRESS, RAM_ADDRESS + sizeof(struct ram), UINT64_MAX - 15, 0};
    for (size_t i = 0; i < COUNT_OF(lies); i++) {
        tell(front, VHOST_SET_MEM_TABLE, WORDS(1, lies[i], UINT64_MAX, 0, 0), -1);
        tell(front, VHOST_SET_VRING_ADDR, WORDS(VSOCK_TX, 0, 0, 0, 0), -1);
        assert_false(ask_with(front, VHOST_SET_VRING_KICK, WORDS(VSOCK_TX), front->kick));
        assert_contains(front->error.text, "outside RAM");
    }
}

/* QEMU lets a driver make rings that hold a longer chain than the device has room for. */
static void a_long_chain_in_a_large_ring_is_refused(void **state)
{
    struct front *front = *state;
    struct vring_desc *table = (struct vring_desc *)front->driver->ram->rx_slots;
    for (uint16_t i = 0; i < VIRTQUEUE_SIZE_LIMIT; i++)
        table[i] = (struct vring_desc){
            RAM_ADDRESS, 1, i < VIRTQUEUE_MAX_SIZE ? VRING_DESC_F_NEXT : 0, (uint16_t)(i + 1)};
    uint16_t *available = (uint16_t *)front->driver->ram->rx_slots[1];
    memcpy(available, (uint16_t[]){0, 1, 0}, 3 * sizeof *available);
    describe_ring(front, VSOCK_TX, 0);
    tell(front, VHOST_SET_VRING_NUM, WORDS(PAIR(VSOCK_TX, VIRTQUEUE_SIZE_LIMIT)), -1);
    tell(front, VHOST_SET_VRING_ADDR,
         WORDS(VSOCK_TX, seen_by_front(front, table),
               seen_by_front(front, front->driver->ram->rx_slots[2]),
               seen_by_front(front, available), 0),
         -1);
    assert_false(ask_with(front, VHOST_SET_VRING_KICK, WORDS(VSOCK_TX), front->kick));
    assert_contains(front->error.text, "too long");
}

static void a_front_end_that_leaves_in_mid_message_has_gone(void **state)
{
    struct front *front = *state;
    struct vhost_header header = {VHOST_SET_FEATURES, VHOST_VERSION, sizeof(uint64_t)};
    assert_int_equal(send(front->socket, &header, sizeof header, 0), sizeof header);
    shutdown(front->socket, SHUT_WR);
    assert_false(vhost_user_answer(&front->vhost, &front->error));
    assert_int_equal(front->error.system_code, ECONNRESET);
}

#define front_test(test) cmocka_unit_test_setup_teardown(test, front_open, front_close)

int main(void)
{
    const struct CMUnitTest tests[] = {
        front_test(it_offers_only_version_1_and_the_guests_address),
        front_test(a_read_beyond_the_configuration_gets_an_empty_reply),
        front_test(a_front_end_without_protocol_features_has_its_rings_enabled_at_once),
        front_test(a_connection_outlives_a_stop_but_not_a_new_driver),
        front_test(a_bad_request_is_refused_as_the_front_ends_fault),
        front_test(a_false_memory_table_reaches_nothing_but_ram),
        front_test(a_long_chain_in_a_large_ring_is_refused),
        front_test(a_front_end_that_leaves_in_mid_message_has_gone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
