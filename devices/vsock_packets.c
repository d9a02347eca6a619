#include "devices/vsock_packets.h"

#include <string.h>

#include "devices/vsock_answer.h"
#include "guest/abi/channel.h"

#define HEADER_SIZE sizeof(struct virtio_vsock_hdr)

static bool is_for_channel(const struct virtio_vsock_hdr *header)
{
    return header->type == VIRTIO_VSOCK_TYPE_STREAM && header->dst_cid == CHANNEL_HOST_CID &&
           header->dst_port == CHANNEL_PORT;
}

static struct vsock_stream *find_stream(const struct vsock *vsock, uint32_t guest_port)
{
    for (size_t i = 0; i < vsock->stream_count; i++) {
        struct vsock_stream *stream = vsock->streams[i];
        if (stream->guest_port == guest_port && !stream->detached)
            return stream;
    }
    return NULL;
}

/* `stream` is the connection that it ends, or NULL. */
static void answer_with_reset(struct vsock *vsock, const struct virtio_vsock_hdr *header,
                              const struct vsock_stream *stream)
{
    /* Two peers that answered a reset with a reset would never stop. */
    if (header->op == VIRTIO_VSOCK_OP_RST)
        return;
    INVARIANT(vsock->reset_count < VSOCK_MAX_RESETS);
    vsock->resets[vsock->reset_count++] = (struct virtio_vsock_hdr){
        .src_cid = header->dst_cid,
        .dst_cid = header->src_cid,
        .src_port = header->dst_port,
        .dst_port = header->src_port,
        .type = header->type,
        .op = VIRTIO_VSOCK_OP_RST,
        .buf_alloc = stream ? VSOCK_WINDOW : 0,
        .fwd_cnt = stream ? stream->credit.forwarded : 0,
    };
}

static void take_stray(struct vsock *vsock, const struct virtio_vsock_hdr *header)
{
    if (header->op != VIRTIO_VSOCK_OP_REQUEST || !is_for_channel(header) ||
        vsock->stream_count == VSOCK_MAX_STREAMS) {
        answer_with_reset(vsock, header, NULL);
        return;
    }
    struct vsock_stream *stream = vsock_stream_new(header->src_port);
    vsock_credit_hear(&stream->credit, header->buf_alloc, header->fwd_cnt);
    vsock->streams[vsock->stream_count++] = stream;
}

static bool take_for_stream(struct vsock *vsock, struct vsock_stream *stream,
                            const struct virtio_vsock_hdr *header, struct chain *payload,
                            struct error *error)
{
    vsock_credit_hear(&stream->credit, header->buf_alloc, header->fwd_cnt);
    switch (header->op) {
    case VIRTIO_VSOCK_OP_RW:
        if (!vsock_stream_admits(stream, payload->length))
            break;
        if ((header->flags & CHANNEL_PACKET_AWAITS_ANSWER) &&
            !vsock_answer_expect(vsock, stream, error))
            return false;
        return vsock_stream_forward(stream, payload, error);
    case VIRTIO_VSOCK_OP_CREDIT_UPDATE:
        return true;
    case VIRTIO_VSOCK_OP_CREDIT_REQUEST:
        stream->owes_credit = true;
        return true;
    case VIRTIO_VSOCK_OP_SHUTDOWN:
        stream->guest_shutdown |= header->flags & VSOCK_SHUTDOWN_BOTH;
        if (stream->accepted && stream->guest_shutdown != VSOCK_SHUTDOWN_BOTH)
            return vsock_stream_drain(stream, error);
        break;
    default:
        break;
    }
    /* A full close, a reset and a breach of the protocol all end the same way. */
    answer_with_reset(vsock, header, stream);
    stream->detached = true;
    stream->guest_shutdown = VSOCK_SHUTDOWN_BOTH;
    return stream->backlog.length == 0 || vsock_stream_drain(stream, error);
}

static bool take_packet(struct vsock *vsock, struct chain *chain, struct error *error)
{
    struct virtio_vsock_hdr header;
    if (chain->length < HEADER_SIZE)
        return fail(error, ERROR_IO, "a packet of %zu bytes has no whole header", chain->length);
    chain_read(chain, &header, HEADER_SIZE);
    if (header.len > chain->length - HEADER_SIZE)
        return fail(error, ERROR_IO, "a packet claims %u bytes and holds %zu", header.len,
                    chain->length - HEADER_SIZE);
    if (header.src_cid != CHANNEL_GUEST_CID)
        return fail(error, ERROR_IO, "a packet's source is not the guest's own address");
    chain_slice(chain, HEADER_SIZE, header.len, chain);

    struct vsock_stream *stream =
        is_for_channel(&header) ? find_stream(vsock, header.src_port) : NULL;
    if (stream)
        return take_for_stream(vsock, stream, &header, chain, error);
    take_stray(vsock, &header);
    return true;
}

bool vsock_packets_take(struct vsock *vsock, size_t *allowance, struct error *error)
{
    struct virtqueue *queue = &vsock->device.queues[VSOCK_TX];
    while (*allowance > 0 && vsock->reset_count < VSOCK_MAX_RESETS && virtqueue_has_chain(queue)) {
        --*allowance;
        struct chain chain;
        if (!virtqueue_peek(queue, GUEST_READ, &chain, error) || !take_packet(vsock, &chain, error))
            return false;
        virtqueue_use(queue, &chain, 0);
    }
    return true;
}

/* Streams take turns, a packet each, so that a busy one starves no other. */
static struct vsock_stream *next_with_news(struct vsock *vsock)
{
    for (size_t i = 0; i < vsock->stream_count; i++) {
        size_t index = (vsock->turn + i) % vsock->stream_count;
        if (vsock_stream_has_news(vsock->streams[index])) {
            vsock->turn = index;
            return vsock->streams[index];
        }
    }
    return NULL;
}

/* With no `stream`, the packet is the oldest reset. */
static bool give_packet(struct vsock *vsock, struct vsock_stream *stream, struct error *error)
{
    struct virtqueue *queue = &vsock->device.queues[VSOCK_RX];
    struct chain chain;
    if (!virtqueue_peek(queue, GUEST_WRITE, &chain, error))
        return false;
    if (chain.length <= HEADER_SIZE)
        return fail(error, ERROR_IO, "a receive buffer of %zu bytes is too small", chain.length);

    struct virtio_vsock_hdr header;
    if (stream) {
        header = (struct virtio_vsock_hdr){
            .src_cid = CHANNEL_HOST_CID,
            .dst_cid = CHANNEL_GUEST_CID,
            .src_port = CHANNEL_PORT,
            .dst_port = stream->guest_port,
            .type = VIRTIO_VSOCK_TYPE_STREAM,
        };
        struct chain room;
        chain_slice(&chain, HEADER_SIZE, chain.length - HEADER_SIZE, &room);
        if (!vsock_stream_next_packet(stream, &header, &room, error))
            return false;
        vsock->turn++;
    } else {
        header = vsock->resets[0];
        memmove(vsock->resets, vsock->resets + 1, --vsock->reset_count * HEADER_SIZE);
    }
    if (header.op != VIRTIO_VSOCK_OP_INVALID) {
        chain_write(&chain, &header, HEADER_SIZE);
        virtqueue_use(queue, &chain, HEADER_SIZE + header.len);
    }
    return true;
}

static void reset_a_lost_connection(struct vsock *vsock)
{
    struct virtio_vsock_hdr as_if_sent = {
        .src_cid = CHANNEL_GUEST_CID,
        .dst_cid = CHANNEL_HOST_CID,
        .src_port = vsock->lost[--vsock->lost_count],
        .dst_port = CHANNEL_PORT,
        .type = VIRTIO_VSOCK_TYPE_STREAM,
    };
    answer_with_reset(vsock, &as_if_sent, NULL);
}

bool vsock_packets_give(struct vsock *vsock, struct error *error)
{
    struct virtqueue *queue = &vsock->device.queues[VSOCK_RX];
    /* A notification costs the guest an exit, so we ask for one only when out of buffers. */
    virtqueue_want_notice(queue, false);
    for (;;) {
        if (vsock->reset_count == 0 && vsock->lost_count > 0)
            reset_a_lost_connection(vsock);
        /* Resets go first: the guest may already be using the same port again. */
        struct vsock_stream *stream = vsock->reset_count > 0 ? NULL : next_with_news(vsock);
        if (!stream && vsock->reset_count == 0)
            return true;
        if (!virtqueue_has_chain(queue)) {
            virtqueue_want_notice(queue, true);
            if (!virtqueue_has_chain(queue))
                return true;
            virtqueue_want_notice(queue, false);
        }
        if (!give_packet(vsock, stream, error))
            return false;
    }
}
