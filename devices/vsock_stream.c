#include "devices/vsock_stream.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/socket.h>

struct vsock_stream *vsock_stream_new(uint32_t guest_port)
{
    struct vsock_stream *stream = memory_new(1, sizeof *stream);
    stream->guest_port = guest_port;
    stream->socket = -1;
    return stream;
}

void vsock_stream_free(struct vsock_stream *stream)
{
    fd_release(&stream->socket);
    buffer_release(&stream->backlog);
    free(stream);
}

bool vsock_stream_admits(const struct vsock_stream *stream, size_t length)
{
    return stream->accepted && !(stream->guest_shutdown & VIRTIO_VSOCK_SHUTDOWN_SEND) &&
           length <= VSOCK_WINDOW - stream->backlog.length;
}

/* Bytes that the host will never read count as taken, so that the guest is not left waiting. */
static bool send_parts(struct vsock_stream *stream, struct iovec *parts, size_t count,
                       size_t length, size_t *taken, struct error *error)
{
    struct msghdr message = {.msg_iov = parts, .msg_iovlen = count};
    ssize_t sent = sendmsg(stream->socket, &message, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (sent >= 0) {
        *taken = (size_t)sent;
    } else if (errno == EAGAIN) {
        *taken = 0;
    } else if (errno == EPIPE || errno == ECONNRESET) {
        *taken = length;
        stream->host_shutdown |= VIRTIO_VSOCK_SHUTDOWN_RCV;
        stream->readable = true; /* its last words go first */
    } else {
        return fail_errno(error, "cannot write to a connection's socket");
    }
    stream->credit.forwarded += (uint32_t)*taken;
    return true;
}

bool vsock_stream_forward(struct vsock_stream *stream, struct chain *payload, struct error *error)
{
    size_t taken = 0;
    if (stream->backlog.length == 0 &&
        !send_parts(stream, payload->parts, payload->count, payload->length, &taken, error))
        return false;
    size_t left = payload->length - taken;
    if (left > 0) {
        chain_slice(payload, taken, left, payload);
        chain_read(payload, buffer_reserve(&stream->backlog, left), left);
        buffer_commit(&stream->backlog, left);
    }
    return true;
}

static bool pass_shutdown(struct vsock_stream *stream, uint32_t direction, int how,
                          struct error *error)
{
    if (!(stream->guest_shutdown & ~stream->guest_shutdown_passed & direction))
        return true;
    stream->guest_shutdown_passed |= direction;
    return shutdown(stream->socket, how) == 0 || fail_errno(error, "cannot half-close a socket");
}

bool vsock_stream_drain(struct vsock_stream *stream, struct error *error)
{
    if (!pass_shutdown(stream, VIRTIO_VSOCK_SHUTDOWN_RCV, SHUT_RD, error))
        return false;
    if (stream->backlog.length > 0) {
        struct iovec all = {stream->backlog.data, stream->backlog.length};
        size_t taken = 0;
        if (!send_parts(stream, &all, 1, all.iov_len, &taken, error))
            return false;
        buffer_drop_front(&stream->backlog, taken);
    }
    if (stream->backlog.length > 0)
        return true;
    buffer_release(&stream->backlog);
    return pass_shutdown(stream, VIRTIO_VSOCK_SHUTDOWN_SEND, SHUT_WR, error);
}

static bool may_have_bytes(const struct vsock_stream *stream)
{
    return stream->readable && !(stream->host_shutdown & VIRTIO_VSOCK_SHUTDOWN_SEND) &&
           !(stream->guest_shutdown & VIRTIO_VSOCK_SHUTDOWN_RCV);
}

/* A hang-up is news only after the last byte, which a plain close thus never overtakes. */
static uint32_t host_shutdown(const struct vsock_stream *stream)
{
    bool closed = stream->hung_up && (stream->host_shutdown & VIRTIO_VSOCK_SHUTDOWN_SEND);
    return closed ? VSOCK_SHUTDOWN_BOTH : stream->host_shutdown;
}

/* The operation of the most urgent packet without a payload, or INVALID. */
static uint16_t due_notice(const struct vsock_stream *stream)
{
    if (!stream->accepted)
        return VIRTIO_VSOCK_OP_RESPONSE;
    if (host_shutdown(stream) != stream->host_shutdown_passed)
        return VIRTIO_VSOCK_OP_SHUTDOWN;
    if (stream->owes_credit || vsock_credit_must_announce(&stream->credit))
        return VIRTIO_VSOCK_OP_CREDIT_UPDATE;
    if (may_have_bytes(stream) && !stream->asked && vsock_credit_must_ask(&stream->credit))
        return VIRTIO_VSOCK_OP_CREDIT_REQUEST;
    return VIRTIO_VSOCK_OP_INVALID;
}

static bool can_receive(const struct vsock_stream *stream)
{
    return stream->accepted && may_have_bytes(stream) && vsock_credit_room(&stream->credit) > 0;
}

bool vsock_stream_has_news(const struct vsock_stream *stream)
{
    return stream->socket >= 0 && !stream->detached &&
           (can_receive(stream) || due_notice(stream) != VIRTIO_VSOCK_OP_INVALID);
}

/* Reads straight into the guest's buffer. Without credit, bytes stay in the socket. */
static bool receive(struct vsock_stream *stream, struct virtio_vsock_hdr *header,
                    struct chain *room, struct error *error)
{
    size_t most = size_min(vsock_credit_room(&stream->credit), VSOCK_MAX_PAYLOAD);
    chain_slice(room, 0, size_min(room->length, most), room);
    struct msghdr message = {.msg_iov = room->parts, .msg_iovlen = room->count};
    ssize_t length = recvmsg(stream->socket, &message, MSG_DONTWAIT);
    if (length > 0) {
        header->op = VIRTIO_VSOCK_OP_RW;
        header->len = (uint32_t)length;
        vsock_credit_spend(&stream->credit, (size_t)length);
        stream->asked = false;
    } else if (length == 0 || errno == ECONNRESET) {
        stream->host_shutdown |= VIRTIO_VSOCK_SHUTDOWN_SEND;
        /* epoll may not have said so yet, and a close must not pass for a half-close. */
        stream->hung_up = stream->hung_up || poll(&(struct pollfd){stream->socket, 0, 0}, 1, 0) > 0;
    } else if (errno == EAGAIN) {
        stream->readable = false;
    } else {
        return fail_errno(error, "cannot read from a connection's socket");
    }
    return true;
}

bool vsock_stream_next_packet(struct vsock_stream *stream, struct virtio_vsock_hdr *header,
                              struct chain *room, struct error *error)
{
    if (can_receive(stream) && !receive(stream, header, room, error))
        return false;
    if (header->op == VIRTIO_VSOCK_OP_INVALID)
        header->op = due_notice(stream);
    if (header->op == VIRTIO_VSOCK_OP_INVALID)
        return true;

    if (header->op == VIRTIO_VSOCK_OP_SHUTDOWN)
        header->flags = stream->host_shutdown_passed = host_shutdown(stream);
    if (header->op == VIRTIO_VSOCK_OP_CREDIT_REQUEST)
        stream->asked = true;
    if (header->op == VIRTIO_VSOCK_OP_CREDIT_UPDATE)
        stream->owes_credit = false;
    stream->accepted = true;
    header->buf_alloc = VSOCK_WINDOW;
    header->fwd_cnt = stream->credit.announced = stream->credit.forwarded;
    return true;
}

bool vsock_stream_awaits_credit(const struct vsock_stream *stream)
{
    return stream->asked && may_have_bytes(stream) && vsock_credit_must_ask(&stream->credit);
}
