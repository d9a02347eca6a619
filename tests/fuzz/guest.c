#include "tests/fuzz/guest.h"

#include <stdlib.h>
#include <sys/socket.h>

#define PAYLOAD_UNIT 8
#define WINDOW_UNIT 8

struct guest guest;

/* Each sender's bytes all have one value, which its receiver learns from the first of them. */
static struct model {
    const struct transport *transport;
    uint8_t *image;
    size_t open_files;
    uint16_t rx_seen;
    size_t tx_descriptor;
    struct port {
        uint32_t received, told, widest;
        bool has_lied;
        uint8_t mark;
    } ports[GUEST_PORTS];
    struct {
        int socket;
        uint8_t mark;
    } hosts[GUEST_SOCKETS];
    size_t host_count;
} model;

static uint64_t address_of(const void *in_ram)
{
    return RAM_ADDRESS + ((const uint8_t *)in_ram - (const uint8_t *)guest.ram);
}

struct virtqueue_layout guest_layout(enum vsock_queue queue)
{
    const struct ring *ring = &guest.ram->rings[queue];
    return (struct virtqueue_layout){RING_SIZE, address_of(ring->descriptors),
                                     address_of(&ring->available), address_of(&ring->used)};
}

static void check_mark(uint8_t *mark, struct span bytes)
{
    *mark = *mark ?: bytes.data[0];
    INVARIANT(*mark != 0 && bytes.data[0] == *mark);
    INVARIANT(memcmp(bytes.data, bytes.data + 1, bytes.length - 1) == 0);
}

static void check_packet(struct vring_used_elem used)
{
    struct virtio_vsock_hdr header;
    INVARIANT(used.id < RING_SIZE);
    memcpy(&header, guest.ram->slots[used.id], HEADER_SIZE);
    INVARIANT(used.len == HEADER_SIZE + header.len);
    INVARIANT(used.len <= guest.ram->rings[VSOCK_RX].descriptors[used.id].len);
    INVARIANT(header.dst_cid == CHANNEL_GUEST_CID);
    INVARIANT(header.op > VIRTIO_VSOCK_OP_REQUEST && header.op <= VIRTIO_VSOCK_OP_CREDIT_REQUEST);
    INVARIANT((header.len > 0) == (header.op == VIRTIO_VSOCK_OP_RW));
    if (header.op == VIRTIO_VSOCK_OP_RST || header.dst_port >= GUEST_PORTS)
        return;
    INVARIANT(header.src_cid == CHANNEL_HOST_CID && header.src_port == CHANNEL_PORT);
    struct port *port = &model.ports[header.dst_port];
    if (header.op == VIRTIO_VSOCK_OP_RESPONSE)
        *port = (struct port){.widest = port->widest};
    if (header.op == VIRTIO_VSOCK_OP_RW)
        check_mark(&port->mark, span_of(guest.ram->slots[used.id] + HEADER_SIZE, header.len));
    port->received += header.len;
    INVARIANT(port->has_lied || port->received - port->told <= port->widest);
}

void guest_note(bool ok)
{
    const struct vsock *vsock = &guest.vsock;
    FUZZ_OK(ok || guest.error.system_code == 0, &guest.error);
    guest.has_failed |= !ok;
    INVARIANT(vsock->stream_count <= VSOCK_MAX_STREAMS && vsock->reset_count <= VSOCK_MAX_RESETS);
    for (size_t i = 0; i < size_min(vsock->stream_count, GUEST_SOCKETS); i++)
        INVARIANT(vsock->streams[i]->backlog.length <= VSOCK_WINDOW);
    if (!guest.is_sound)
        return;
    FUZZ_OK(ok, &guest.error);
    const struct ring *rx = &guest.ram->rings[VSOCK_RX];
    while (model.rx_seen != rx->used.index) {
        INVARIANT(model.rx_seen != rx->available.index);
        check_packet(rx->used.chains[model.rx_seen++ % RING_SIZE]);
    }
}

static void notify(void)
{
    guest_note(model.transport->notify(&guest.error));
}

static void offer(struct ring *ring, uint16_t head)
{
    ring->available.heads[ring->available.index++ % RING_SIZE] = head;
}

static void post_buffers(struct reader *script)
{
    struct ring *rx = &guest.ram->rings[VSOCK_RX];
    size_t count = reader_u8(script);
    uint32_t size = HEADER_SIZE + 1 + reader_u16(script) % (GUEST_SLOT_SIZE - HEADER_SIZE);
    while (count-- > 0 && (uint16_t)(rx->available.index - rx->used.index) < RING_SIZE) {
        uint16_t head = rx->available.index % RING_SIZE;
        rx->descriptors[head] =
            (struct vring_desc){address_of(guest.ram->slots[head]), size, VRING_DESC_F_WRITE, 0};
        offer(rx, head);
    }
    notify();
}

static uint16_t describe(const void *bytes, size_t length, bool has_next)
{
    uint16_t index = model.tx_descriptor++ % RING_SIZE;
    guest.ram->rings[VSOCK_TX].descriptors[index] = (struct vring_desc){
        address_of(bytes), length, has_next ? VRING_DESC_F_NEXT : 0, (index + 1) % RING_SIZE};
    return index;
}

/* A long payload is the same page over and over. */
static void stage_packet(struct virtio_vsock_hdr header)
{
    struct ring *tx = &guest.ram->rings[VSOCK_TX];
    /* Behind a packet that waits, descriptors and counts of credit go stale. */
    guest.is_sound &= tx->used.index == tx->available.index;
    struct virtio_vsock_hdr *place = &guest.ram->headers[tx->available.index % RING_SIZE];
    *place = header;
    uint16_t head = describe(place, HEADER_SIZE, header.len > 0);
    for (size_t left = header.len; left > 0;) {
        size_t part = size_min(left, GUEST_PAYLOAD_SIZE);
        left -= part;
        describe(guest.ram->payloads[header.src_port % GUEST_PORTS], part, left > 0);
    }
    offer(tx, head);
}

static struct virtio_vsock_hdr header_from(uint32_t port, uint16_t op)
{
    return (struct virtio_vsock_hdr){
        .src_cid = CHANNEL_GUEST_CID,
        .dst_cid = CHANNEL_HOST_CID,
        .src_port = port,
        .dst_port = CHANNEL_PORT,
        .type = VIRTIO_VSOCK_TYPE_STREAM,
        .op = op,
    };
}

static void stage_scripted(struct reader *script)
{
    uint32_t number = reader_u8(script) % GUEST_PORTS;
    struct port *port = &model.ports[number];
    struct virtio_vsock_hdr header = header_from(number, reader_u8(script));
    header.flags = reader_u8(script);
    header.len = reader_u16(script) * PAYLOAD_UNIT;
    header.buf_alloc = reader_u16(script) * WINDOW_UNIT;
    int16_t lie = (int16_t)reader_u16(script);
    header.fwd_cnt = port->received + lie;
    port->told = port->received;
    port->has_lied |= lie != 0;
    if (header.buf_alloc > port->widest)
        port->widest = header.buf_alloc;
    stage_packet(header);
}

static void send_packet(struct reader *script)
{
    stage_scripted(script);
    notify();
}

static void send_flood(struct reader *script)
{
    uint16_t op = reader_u8(script);
    uint32_t first = GUEST_PORTS + reader_u8(script);
    uint32_t count = reader_u16(script) % (2 * VSOCK_MAX_STREAMS);
    /* Each is slow, so only the first packets of a script may be a flood. */
    for (uint32_t i = 0; i < count && model.tx_descriptor < VSOCK_MAX_LOST + RING_SIZE; i++) {
        stage_packet(header_from(first + i, op));
        notify();
        if (guest.has_failed)
            return;
    }
}

static void overwrite(struct reader *script)
{
    size_t offset = reader_u16(script) % offsetof(struct guest_ram, slots);
    struct span bytes = script_bytes(script);
    guest.is_sound = false;
    if (bytes.length > 0)
        memcpy((uint8_t *)guest.ram + offset, bytes.data, bytes.length);
}

static void notify_again(struct reader *script)
{
    (void)script;
    notify();
}

static void add_spare(struct reader *script)
{
    (void)script;
    int ends[2];
    if (model.host_count == GUEST_SOCKETS)
        return;
    INVARIANT(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) == 0);
    /* The least, so that a short script leaves a backlog. */
    INVARIANT(setsockopt(ends[1], SOL_SOCKET, SO_SNDBUF, &(int){1}, sizeof(int)) == 0);
    model.hosts[model.host_count++].socket = ends[0];
    guest_note(vsock_add_spare(&guest.vsock, ends[1], &guest.error));
}

static void act_as_host(struct reader *script)
{
    static uint8_t bytes[UINT16_MAX];
    size_t index = reader_u8(script) % GUEST_SOCKETS;
    uint8_t act = reader_u8(script);
    size_t length = reader_u16(script);
    int socket = model.hosts[index].socket;
    if (index >= model.host_count || socket < 0)
        return;
    if (act == 'w') {
        send(socket, memset(bytes, 'A' + (int)index, length), length, MSG_NOSIGNAL);
    } else if (act == 'r') {
        ssize_t count = recv(socket, bytes, length, 0);
        if (count > 0 && guest.is_sound)
            check_mark(&model.hosts[index].mark, span_of(bytes, count));
    } else if (act == 's') {
        shutdown(socket, length % 2 ? SHUT_WR : SHUT_RD);
    } else {
        fd_release(&model.hosts[index].socket);
    }
    guest_note(vsock_poll(&guest.vsock, &guest.error));
}

void guest_open(void)
{
    guest = (struct guest){.ram = memory_new(1, sizeof *guest.ram), .is_sound = true};
    model = (struct model){.image = memory_new(1, IMAGE_SIZE), .open_files = script_open_files()};
    for (size_t i = 0; i < GUEST_PORTS; i++)
        memset(guest.ram->payloads[i], 'a' + (int)i, GUEST_PAYLOAD_SIZE);
    guest_memory_add(&guest.memory, (struct guest_region){RAM_ADDRESS, sizeof *guest.ram,
                                                          (uint8_t *)guest.ram, GUEST_WRITE});
    guest_memory_add(&guest.memory,
                     (struct guest_region){IMAGE_ADDRESS, IMAGE_SIZE, model.image, GUEST_READ});
    FUZZ_OK(vsock_open(&guest.vsock, &guest.error), &guest.error);
}

void guest_run(const struct transport *transport, struct reader *script)
{
    static const struct step steps[] = {
        {'b', post_buffers}, {'p', send_packet},  {'q', stage_scripted}, {'f', send_flood},
        {'o', overwrite},    {'n', notify_again}, {'s', add_spare},      {'h', act_as_host},
    };
    model.transport = transport;
    for (size_t i = 0; i < SCRIPT_MAX_STEPS && !guest.has_failed && reader_peek(script) >= 0; i++) {
        if (!script_step(steps, COUNT_OF(steps), script) &&
            !script_step(transport->steps, transport->step_count, script))
            reader_u8(script);
        transport->interrupt();
    }
}

void guest_close(void)
{
    static const uint8_t zeros[IMAGE_SIZE];
    vsock_close(&guest.vsock);
    for (size_t i = 0; i < model.host_count; i++)
        fd_release(&model.hosts[i].socket);
    INVARIANT(memcmp(model.image, zeros, IMAGE_SIZE) == 0);
    INVARIANT(script_open_files() == model.open_files);
    free(model.image);
    free(guest.ram);
}

void guest_put_packet(struct buffer *seed, unsigned op, unsigned flags, unsigned length)
{
    script_put(seed, 'p', "111222", 0, op, flags, length / PAYLOAD_UNIT, 2 * KIB / WINDOW_UNIT, 0);
}

void guest_put_connect(struct buffer *seed)
{
    script_put(seed, 'b', "12", 16, 200);
    script_put(seed, 's', "");
    guest_put_packet(seed, VIRTIO_VSOCK_OP_REQUEST, 0, 0);
}

void guest_seed(struct span opening)
{
    struct buffer seed = {0};
    for (unsigned op = 0; op <= VIRTIO_VSOCK_OP_CREDIT_REQUEST; op++) {
        buffer_put(&seed, opening);
        guest_put_connect(&seed);
        guest_put_packet(&seed, VIRTIO_VSOCK_OP_RW, 0, 20 * KIB);
        script_put(&seed, 'h', "112", 0, 'w', 3000);
        guest_put_packet(&seed, op, op % 4, 0);
        script_put(&seed, 'h', "112", 0, 'r', 30000);
        script_put(&seed, 'h', "112", 0, op % 2 ? 's' : 'c', 1);
        guest_put_packet(&seed, VIRTIO_VSOCK_OP_RW, 0, 8);
        script_put(&seed, 'f', "112", op, 0, op == VIRTIO_VSOCK_OP_REQUEST ? 600 : 3);
        script_put(&seed, 'q', "111222", 1, op, 0, 1, 1, 0);
        script_put(&seed, 'o', "2s", sizeof(struct ring) + op * sizeof(struct vring_desc), "\1");
        script_put(&seed, 'n', "");
        script_offer(&seed);
    }
}
