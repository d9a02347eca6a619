/* The forms of send and receive: their headers, addresses and control messages. */
#include <limits.h>

#include "guest/micro/fs/fd.h"
#include "guest/micro/ipc/calls.h"
#include "guest/micro/ipc/socket.h"
#include "guest/micro/memory/heap.h"
#include "guest/micro/process/time.h"

#define MAX_CONTROL_SIZE (20 * KIB)

static void message_release(struct message *message)
{
    parcel_release(&message->parcel);
}

static int read_destination(const struct socket *socket, struct message *message,
                            user_address address, int length)
{
    if (!address || !length || socket_is_tcp(socket))
        return 0;
    return address_read(&message->other, socket->family, address, length);
}

static int pack_files(struct message *message, const int *fds, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (!message->parcel)
            message->parcel = parcel_new(MAX_PASSED_FILES);
        if (message->parcel->count == MAX_PASSED_FILES)
            return -EINVAL;
        struct file *file = fd_get_any(fds[i]);
        if (!file)
            return -EBADF;
        message->parcel->files[message->parcel->count++] = file;
    }
    return 0;
}

static int apply_control(const struct socket *socket, struct message *message,
                         const struct cmsghdr *item)
{
    size_t size = item->cmsg_len - sizeof *item;
    if (item->cmsg_level != SOL_SOCKET)
        return 0;
    if (item->cmsg_type == SCM_CREDENTIALS) /* no receiver can ask for them */
        return size == sizeof(struct ucred) ? 0 : -EINVAL;
    if (item->cmsg_type != SCM_RIGHTS)
        return -EINVAL;
    if (socket->family != AF_UNIX)
        return 0;
    return pack_files(message, (const int *)(item + 1), size / sizeof(int));
}

static int read_control(const struct socket *socket, struct message *message, user_address from,
                        size_t size)
{
    if (!size)
        return 0;
    if (size > MAX_CONTROL_SIZE)
        return -ENOBUFS;
    AUTO_FREE char *bytes = heap_new(size);
    int error = user_read(bytes, from, size);
    for (size_t at = 0; !error && at + sizeof(struct cmsghdr) <= size;) {
        const struct cmsghdr *item = (const struct cmsghdr *)(bytes + at);
        if (item->cmsg_len < sizeof *item || item->cmsg_len > size - at)
            return -EINVAL;
        error = apply_control(socket, message, item);
        at += CMSG_ALIGN(item->cmsg_len);
    }
    return error;
}

/*
 * Fills in the header's control message, with at most `room` bytes. The files that find no room,
 * there or among the descriptors, are lost.
 */
static int unpack_files(struct msghdr *header, size_t room, const struct parcel *parcel)
{
    struct {
        struct cmsghdr item;
        int fds[MAX_PASSED_FILES];
    } control;
    size_t count = 0;
    for (; count < parcel->count && CMSG_LEN((count + 1) * sizeof(int)) <= room; count++) {
        control.fds[count] =
            fd_install(file_hold(parcel->files[count]), header->msg_flags & MSG_CMSG_CLOEXEC);
        if (control.fds[count] < 0)
            break;
    }
    if (count < parcel->count)
        header->msg_flags |= MSG_CTRUNC;
    if (!count)
        return 0;
    control.item = (struct cmsghdr){CMSG_LEN(count * sizeof(int)), SOL_SOCKET, SCM_RIGHTS};
    header->msg_controllen = min_of(CMSG_SPACE(count * sizeof(int)), room);
    int error = user_write((user_address)header->msg_control, &control, control.item.cmsg_len);
    while (error && count)
        fd_close(control.fds[--count]);
    return error;
}

static int read_header(struct msghdr *header, struct io *io, user_address from)
{
    if (user_read(header, from, sizeof *header))
        return -EFAULT;
    if (header->msg_iovlen > IOV_MAX)
        return -EMSGSIZE;
    return io_of_vector(io, (user_address)header->msg_iov, header->msg_iovlen);
}

static long send_with_header(struct socket *socket, user_address header_at, int flags)
{
    struct msghdr header;
    AUTO(io_release) struct io io = {0};
    AUTO(message_release) struct message message = {.io = &io, .flags = flags};
    int error = read_header(&header, &io, header_at);
    if (!error)
        error = read_destination(socket, &message, (user_address)header.msg_name,
                                 (int)header.msg_namelen);
    if (!error)
        error =
            read_control(socket, &message, (user_address)header.msg_control, header.msg_controllen);
    return error ? error : socket_send(socket, &message);
}

static long receive_with_header(struct socket *socket, user_address header_at, int flags)
{
    struct msghdr header;
    AUTO(io_release) struct io io = {0};
    AUTO(message_release) struct message message = {.io = &io, .flags = flags};
    int error = read_header(&header, &io, header_at);
    long length = error ? error : socket_receive(socket, &message);
    if (length < 0)
        return length;

    size_t room = header.msg_control ? header.msg_controllen : 0;
    header.msg_controllen = 0;
    header.msg_flags = (flags & MSG_CMSG_CLOEXEC) | (message.truncated ? MSG_TRUNC : 0);
    if (message.parcel)
        error = unpack_files(&header, room, message.parcel);
    if (!error)
        error = user_write(header_at, &header, sizeof header);
    if (!error && header.msg_name)
        error = address_write(&message.other, socket->family, (user_address)header.msg_name,
                              header_at + offsetof(struct msghdr, msg_namelen));
    return error ? error : length;
}

long sys_sendto(int fd, user_address bytes, size_t length, int flags, user_address address,
                int address_length)
{
    AUTO_SOCKET struct socket *socket = NULL;
    struct io io = io_of_user(bytes, length);
    struct message message = {.io = &io, .flags = flags};
    int error = socket_get(fd, &socket);
    if (!error)
        error = read_destination(socket, &message, address, address_length);
    return error ? error : socket_send(socket, &message);
}

long sys_recvfrom(int fd, user_address bytes, size_t length, int flags, user_address address,
                  user_address address_length)
{
    AUTO_SOCKET struct socket *socket = NULL;
    struct io io = io_of_user(bytes, length);
    AUTO(message_release) struct message message = {.io = &io, .flags = flags};
    int error = socket_get(fd, &socket);
    long received = error ? error : socket_receive(socket, &message);
    if (received >= 0 && address)
        error = address_write(&message.other, socket->family, address, address_length);
    return error ? error : received;
}

long sys_sendmsg(int fd, user_address header, int flags)
{
    AUTO_SOCKET struct socket *socket = NULL;
    int error = socket_get(fd, &socket);
    return error ? error : send_with_header(socket, header, flags);
}

long sys_recvmsg(int fd, user_address header, int flags)
{
    AUTO_SOCKET struct socket *socket = NULL;
    int error = socket_get(fd, &socket);
    return error ? error : receive_with_header(socket, header, flags);
}

/* How many messages moved. As in Linux, the deadline is looked at only between two of them. */
static long move_many(int fd, user_address headers, size_t count, int flags, uint64_t deadline,
                      long (*move)(struct socket *socket, user_address header, int flags))
{
    AUTO_SOCKET struct socket *socket = NULL;
    long result = socket_get(fd, &socket);
    size_t moved = 0;
    while (result >= 0 && moved < min_of(count, IOV_MAX)) {
        user_address header = headers + moved * sizeof(struct mmsghdr);
        result = move(socket, header, flags);
        if (result >= 0)
            result = user_write(header + offsetof(struct mmsghdr, msg_len),
                                &(unsigned){(unsigned)result}, sizeof(unsigned));
        moved += result >= 0;
        if (flags & MSG_WAITFORONE)
            flags |= MSG_DONTWAIT;
        if (deadline_has_passed(deadline))
            break;
    }
    return moved ? (long)moved : result;
}

long sys_sendmmsg(int fd, user_address headers, unsigned count, int flags)
{
    return move_many(fd, headers, count, flags, FOREVER, send_with_header);
}

long sys_recvmmsg(int fd, user_address headers, unsigned count, int flags, user_address timeout)
{
    uint64_t deadline;
    int error = deadline_in_timespec(timeout, &deadline);
    return error ? error : move_many(fd, headers, count, flags, deadline, receive_with_header);
}
