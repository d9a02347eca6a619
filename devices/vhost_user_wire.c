#include "devices/vhost_user_wire.h"

#include <errno.h>
#include <sys/socket.h>

static bool hung_up(struct error *error)
{
    errno = ECONNRESET;
    return fail_errno(error, "the vhost-user front end has gone");
}

/* The kernel closes the descriptors for which `rights` has no room. */
static bool receive_header(int socket, struct vhost_header *header, int *file, struct error *error)
{
    union {
        struct cmsghdr header;
        uint8_t room[CMSG_LEN(sizeof(int))];
    } rights;
    struct iovec part = {header, sizeof *header};
    struct msghdr packet = {
        .msg_iov = &part,
        .msg_iovlen = 1,
        .msg_control = &rights,
        .msg_controllen = sizeof rights.room,
    };
    ssize_t length = recvmsg(socket, &packet, MSG_WAITALL);
    if (length > 0 && CMSG_FIRSTHDR(&packet) && rights.header.cmsg_type == SCM_RIGHTS)
        memcpy(file, CMSG_DATA(&rights.header), sizeof *file);
    return length == sizeof *header || hung_up(error);
}

bool vhost_receive(int socket, struct vhost_message *message, struct error *error)
{
    struct vhost_header header;
    message->file = -1;
    if (!receive_header(socket, &header, &message->file, error))
        return false;
    if ((header.flags & VHOST_VERSION_MASK) != VHOST_VERSION || header.size > VHOST_MAX_BODY)
        return fail(error, ERROR_IO, "a vhost-user message has flags %#x and %u bytes",
                    header.flags, header.size);

    struct iovec part = {message->bytes, header.size};
    struct msghdr packet = {.msg_iov = &part, .msg_iovlen = 1};
    if (header.size > 0 && recvmsg(socket, &packet, MSG_WAITALL) != (ssize_t)header.size)
        return hung_up(error);
    message->request = header.request;
    message->body = reader_of(span_of(message->bytes, header.size));
    return true;
}

bool vhost_reply(int socket, const struct vhost_message *message, struct span body,
                 struct error *error)
{
    struct vhost_header header = {message->request, VHOST_VERSION | VHOST_FLAG_REPLY,
                                  (uint32_t)body.length};
    struct iovec parts[] = {{&header, sizeof header}, {(void *)body.data, body.length}};
    struct msghdr packet = {.msg_iov = parts, .msg_iovlen = COUNT_OF(parts)};
    /* A front end awaits each reply, so one that leaves no room for it is not listening. */
    ssize_t sent = sendmsg(socket, &packet, MSG_DONTWAIT | MSG_NOSIGNAL);
    return sent == (ssize_t)(sizeof header + body.length) || hung_up(error);
}
