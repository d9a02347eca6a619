#include "broker/peers/packet.h"

#include <errno.h>
#include <sys/socket.h>

union passed_descriptors {
    struct cmsghdr header;
    uint8_t room[CMSG_SPACE(PACKET_MAX_FDS * sizeof(int))];
};

void packet_release(struct packet *packet)
{
    json_release(&packet->head);
    buffer_release(&packet->body);
    while (packet->fd_count > 0)
        fd_release(&packet->fds[--packet->fd_count]);
}

void packet_add_fd(struct packet *packet, int fd)
{
    INVARIANT(packet->fd_count < PACKET_MAX_FDS);
    packet->fds[packet->fd_count++] = fd;
}

int packet_take_fd(struct packet *packet, size_t index)
{
    return index < packet->fd_count ? fd_take(&packet->fds[index]) : -1;
}

cJSON *packet_new_head(const char *type)
{
    cJSON *head = json_new_object();
    json_add_string(head, "type", type);
    return head;
}

int packet_send(int socket, const struct packet *packet)
{
    AUTO_BUFFER struct buffer head = {0};
    INVARIANT(json_put_canonical(&head, packet->head));
    AUTO_BUFFER struct buffer bytes = {0};
    buffer_put_u32(&bytes, PACKET_VERSION);
    buffer_put_counted(&bytes, buffer_span(&head));
    buffer_put(&bytes, buffer_span(&packet->body));
    if (bytes.length > PACKET_MAX_SIZE)
        return EMSGSIZE;

    struct iovec whole = {bytes.data, bytes.length};
    struct msghdr message = {.msg_iov = &whole, .msg_iovlen = 1};
    union passed_descriptors passed = {.room = {0}};
    size_t size = packet->fd_count * sizeof(int);
    if (size > 0) {
        passed.header.cmsg_len = CMSG_LEN(size);
        passed.header.cmsg_level = SOL_SOCKET;
        passed.header.cmsg_type = SCM_RIGHTS;
        memcpy(CMSG_DATA(&passed.header), packet->fds, size);
        message.msg_control = &passed;
        message.msg_controllen = CMSG_SPACE(size);
    }
    return sendmsg(socket, &message, MSG_DONTWAIT | MSG_NOSIGNAL) < 0 ? errno : 0;
}

void packet_tell(int socket, const cJSON *head)
{
    int unheard = packet_send(socket, &(struct packet){.head = (cJSON *)head});
    (void)unheard;
}

static int parse(struct span bytes, struct packet *packet)
{
    struct reader reader = reader_of(bytes);
    if (reader_u32(&reader) != PACKET_VERSION)
        return EPROTONOSUPPORT;
    struct span head = reader_take_counted(&reader);
    struct error malformed;
    packet->head = reader.failed ? NULL : json_parse(head, &malformed);
    buffer_put(&packet->body, reader.rest);
    return cJSON_IsObject(packet->head) ? 0 : EPROTO;
}

int packet_receive(int socket, struct packet *packet)
{
    AUTO_BUFFER struct buffer bytes = {0};
    struct iovec whole = {buffer_reserve(&bytes, PACKET_MAX_SIZE), PACKET_MAX_SIZE};
    union passed_descriptors passed;
    struct msghdr message = {
        .msg_iov = &whole,
        .msg_iovlen = 1,
        .msg_control = &passed,
        .msg_controllen = CMSG_LEN(sizeof packet->fds),
    };
    ssize_t count = recvmsg(socket, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    if (count < 0)
        return errno == EAGAIN || errno == EINTR ? EAGAIN : ECONNRESET;
    if (CMSG_FIRSTHDR(&message) && passed.header.cmsg_type == SCM_RIGHTS) {
        packet->fd_count = (passed.header.cmsg_len - CMSG_LEN(0)) / sizeof(int);
        memcpy(packet->fds, CMSG_DATA(&passed.header), packet->fd_count * sizeof(int));
    }
    if (count == 0)
        return ECONNRESET;
    if ((message.msg_flags & MSG_CTRUNC) && packet->fd_count < COUNT_OF(packet->fds))
        return EMFILE;
    buffer_commit(&bytes, (size_t)count);
    return message.msg_flags & MSG_TRUNC ? EPROTO : parse(buffer_span(&bytes), packet);
}
