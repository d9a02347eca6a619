#include "vmm/control.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

union rights {
    struct cmsghdr header;
    uint8_t room[CMSG_SPACE(VMM_MAX_IMAGES * sizeof(int))];
};

void order_files_release(struct order_files *files)
{
    while (files->count > 0)
        fd_release(&files->fds[--files->count]);
}

bool order_send(int control, struct order order, const int *fds, size_t count, struct error *error)
{
    INVARIANT(count <= VMM_MAX_IMAGES);
    struct iovec body = {&order, sizeof order};
    struct msghdr message = {.msg_iov = &body, .msg_iovlen = 1};
    union rights rights = {.room = {0}};
    if (count > 0) {
        rights.header.cmsg_level = SOL_SOCKET;
        rights.header.cmsg_type = SCM_RIGHTS;
        rights.header.cmsg_len = CMSG_LEN(count * sizeof(int));
        memcpy(CMSG_DATA(&rights.header), fds, count * sizeof(int));
        message.msg_control = &rights;
        message.msg_controllen = CMSG_SPACE(count * sizeof(int));
    }
    if (sendmsg(control, &message, MSG_DONTWAIT | MSG_NOSIGNAL) >= 0)
        return true;
    return errno == EPIPE || errno == ECONNRESET || fail_errno(error, "cannot write to the VMM");
}

bool order_receive(int control, struct order *order, struct order_files *files, struct error *error)
{
    struct iovec body = {order, sizeof *order};
    union rights rights;
    struct msghdr message = {
        .msg_iov = &body,
        .msg_iovlen = 1,
        .msg_control = &rights,
        .msg_controllen = sizeof rights,
    };
    ssize_t length = recvmsg(control, &message, 0);
    if (length < 0)
        return fail_errno(error, "cannot read from the supervisor");
    if (CMSG_FIRSTHDR(&message)) {
        files->count = (rights.header.cmsg_len - CMSG_LEN(0)) / sizeof(int);
        memcpy(files->fds, CMSG_DATA(&rights.header), files->count * sizeof(int));
    }
    if (message.msg_flags & MSG_CTRUNC)
        return fail(error, ERROR_IO, "the VMM is out of file descriptors; raise `ulimit -n`");
    if (length != sizeof *order || (message.msg_flags & MSG_TRUNC))
        return fail(error, ERROR_INTERNAL, "the supervisor has gone, or is of another version");
    return true;
}

void notice_send(int control, struct notice notice, struct span text)
{
    struct iovec parts[] = {
        {&notice, sizeof notice},
        {(void *)text.data, size_min(text.length, VMM_MAX_TEXT)},
    };
    struct msghdr message = {.msg_iov = parts, .msg_iovlen = COUNT_OF(parts)};
    if (sendmsg(control, &message, MSG_NOSIGNAL) < 0)
        _exit(EXIT_FAILURE);
}
