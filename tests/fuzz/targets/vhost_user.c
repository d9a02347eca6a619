/* The vhost-user back end, with a front end that sends any message and any descriptors. */
#include <errno.h>
#include <linux/virtio_config.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include "devices/vhost_user.h"
#include "tests/fuzz/guest.h"

#define FRONT_ADDRESS 0x7000000000
#define MOST_FILES 3
#define PAIR(low, high) ((uint64_t)(high) << 32 | (low))
#define WORDS(...) span_of((uint64_t[]){__VA_ARGS__}, sizeof((uint64_t[]){__VA_ARGS__}))

static struct vhost_user vhost;
static int front, event;

static void send_with_files(struct span head, struct span body, size_t file_count)
{
    const int files[MOST_FILES] = {event, event, event};
    size_t size = file_count * sizeof(int);
    union {
        struct cmsghdr header;
        uint8_t room[CMSG_SPACE(sizeof files)];
    } rights = {.header = {CMSG_LEN(size), SOL_SOCKET, SCM_RIGHTS}};
    memcpy(CMSG_DATA(&rights.header), files, size);
    struct iovec parts[] = {{(void *)head.data, head.length}, {(void *)body.data, body.length}};
    struct msghdr packet = {
        .msg_iov = parts,
        .msg_iovlen = COUNT_OF(parts),
        .msg_control = &rights,
        .msg_controllen = size > 0 ? CMSG_SPACE(size) : 0,
    };
    INVARIANT(sendmsg(front, &packet, 0) == (ssize_t)(head.length + body.length));
}

static bool has_reply(uint32_t request)
{
    return request == VHOST_GET_FEATURES || request == VHOST_GET_PROTOCOL_FEATURES ||
           request == VHOST_GET_VRING_BASE || request == VHOST_GET_CONFIG;
}

static void check_reply(uint32_t request)
{
    struct {
        struct vhost_header header;
        uint8_t body[VHOST_MAX_BODY];
    } reply;
    ssize_t length = recv(front, &reply, sizeof reply, 0);
    INVARIANT((length > 0) == has_reply(request));
    if (length > 0) {
        INVARIANT(reply.header.request == request);
        INVARIANT(reply.header.flags == (VHOST_VERSION | VHOST_FLAG_REPLY));
        INVARIANT((size_t)length == sizeof reply.header + reply.header.size);
    }
}

static void send_request(struct reader *script)
{
    struct vhost_header header = {.request = reader_u8(script), .flags = VHOST_VERSION};
    size_t file_count = reader_u8(script) % (MOST_FILES + 1);
    struct span body = script_bytes(script);
    header.size = body.length;
    guest.is_sound = false;
    send_with_files(span_of(&header, sizeof header), body, file_count);
    guest_note(vhost_user_answer(&vhost, &guest.error));
    if (!guest.has_failed)
        check_reply(header.request);
}

/* Bytes with no framing of ours, and then the end. */
static void send_last_words(struct reader *script)
{
    send_with_files(span_of_string(""), script_bytes(script), 1);
    shutdown(front, SHUT_WR);
    guest.is_sound = false;
    while (vhost_user_answer(&vhost, &guest.error))
        guest_note(true);
    FUZZ_OK(guest.error.system_code == 0 || guest.error.system_code == ECONNRESET, &guest.error);
    guest.has_failed = true;
}

static bool notify(struct error *error)
{
    return vhost_user_take_kicks(&vhost, error);
}

/* A queue is served only with a kick to wake it, and a device runs only with a queue. */
static void interrupt(void)
{
    vhost_user_interrupt(&vhost);
    bool has_queue = false;
    for (size_t i = 0; i < VSOCK_QUEUE_COUNT && !guest.has_failed; i++) {
        bool is_served = virtqueue_is_enabled(&guest.vsock.device.queues[i]);
        INVARIANT(!is_served || (vhost.rings[i].kick >= 0 && vhost.rings[i].enabled));
        has_queue |= is_served;
    }
    INVARIANT(guest.has_failed || guest.vsock.device.running == has_queue);
}

void fuzz_one(struct span input)
{
    static const struct step steps[] = {{'V', send_request}, {'E', send_last_words}};
    struct reader script = reader_of(input);
    guest_open();
    /* The back end's socket would block, but all that it is to read has been sent by then. */
    int ends[2];
    INVARIANT(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) == 0);
    front = ends[0];
    event = eventfd(0, EFD_NONBLOCK);
    FUZZ_OK(vhost_user_open(&vhost, &guest.vsock.device, &guest.memory, ends[1], &guest.error),
            &guest.error);
    guest_run(&(struct transport){notify, interrupt, steps, COUNT_OF(steps)}, &script);
    vhost_user_close(&vhost);
    fd_release(&ends[1]);
    fd_release(&front);
    fd_release(&event);
    guest_close();
}

static void put_request(struct buffer *seed, unsigned request, struct span body, unsigned files)
{
    script_put(seed, 'V', "11b", request, files, body);
}

static void put_ring(struct buffer *seed, enum vsock_queue queue)
{
    struct virtqueue_layout layout = guest_layout(queue);
    uint64_t shift = FRONT_ADDRESS - RAM_ADDRESS;
    put_request(seed, VHOST_SET_VRING_NUM, WORDS(PAIR(queue, layout.size)), 0);
    put_request(seed, VHOST_SET_VRING_BASE, WORDS(queue), 0);
    put_request(
        seed, VHOST_SET_VRING_ADDR,
        WORDS(queue, layout.descriptors + shift, layout.used + shift, layout.available + shift, 0),
        0);
    put_request(seed, VHOST_SET_VRING_KICK, WORDS(queue), 1);
    put_request(seed, VHOST_SET_VRING_CALL, WORDS(queue), 1);
    put_request(seed, VHOST_SET_VRING_ENABLE, WORDS(PAIR(queue, 1)), 0);
}

void fuzz_start(void)
{
    struct buffer seed = {0};
    guest_open();
    put_request(&seed, VHOST_GET_FEATURES, span_of_string(""), 0);
    put_request(&seed, VHOST_GET_PROTOCOL_FEATURES, span_of_string(""), 0);
    put_request(&seed, VHOST_SET_PROTOCOL_FEATURES, WORDS(VHOST_PROTOCOL_CONFIG), 0);
    put_request(&seed, VHOST_SET_OWNER, span_of_string(""), 0);
    put_request(&seed, VHOST_GET_CONFIG, WORDS(PAIR(0, 4), 0), 0);
    put_request(&seed, VHOST_SET_FEATURES,
                WORDS(UINT64_C(1) << VIRTIO_F_VERSION_1 | VHOST_FEATURE_PROTOCOL), 0);
    put_request(&seed, VHOST_SET_MEM_TABLE,
                WORDS(1, RAM_ADDRESS, sizeof *guest.ram, FRONT_ADDRESS, 0), 1);
    put_ring(&seed, VSOCK_RX);
    put_ring(&seed, VSOCK_TX);
    guest_seed(buffer_span(&seed));

    guest_put_connect(&seed);
    put_request(&seed, VHOST_GET_VRING_BASE, WORDS(VSOCK_TX), 0);
    put_ring(&seed, VSOCK_TX);
    script_put(&seed, 'E', "b", WORDS(PAIR(VHOST_SET_OWNER, VHOST_VERSION), PAIR(0, 1)));
    script_offer(&seed);
    guest_close();
}
