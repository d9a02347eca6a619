#include "tests/jail/programs/false_link.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#define MOST_DESCRIPTORS 253

static int spares[VMM_MAX_SPARE_SOCKETS];
static size_t spare_count;

static void require(bool supervisor_is_there)
{
    if (!supervisor_is_there)
        _exit(EXIT_FAILURE);
}

void notify(uint32_t kind, uint32_t detail, struct span text)
{
    notice_send(CONTROL, (struct notice){kind, detail, JAIL_REQUIRED}, text);
}

int await_order(enum order_kind kind)
{
    for (;;) {
        struct error error;
        struct order order;
        AUTO_ORDER_FILES struct order_files files = {0};
        require(order_receive(CONTROL, &order, &files, &error));
        if (order.kind == kind)
            return files.count ? fd_take(files.fds) : -1;
        INVARIANT(order.kind == ORDER_SOCKET && spare_count < COUNT_OF(spares));
        spares[spare_count++] = fd_take(files.fds);
    }
}

void boot(void)
{
    notify(VMM_READY, VMM_KVM_SVM, NOTHING);
    close(await_order(ORDER_IMAGES));
    await_order(ORDER_START);
}

int take_socket(void)
{
    int socket = spare_count ? spares[--spare_count] : await_order(ORDER_SOCKET);
    notify(VMM_WANTS_SOCKET, 0, NOTHING);
    require(fcntl(socket, F_SETFL, 0) == 0);
    return socket;
}

void put(int socket, struct span bytes)
{
    require(send(socket, bytes.data, bytes.length, MSG_NOSIGNAL) == (ssize_t)bytes.length);
}

void put_with_descriptors(int socket, struct span bytes)
{
    union {
        struct cmsghdr header;
        uint8_t room[CMSG_SPACE(MOST_DESCRIPTORS * sizeof(int))];
    } rights = {.header = {CMSG_LEN(MOST_DESCRIPTORS * sizeof(int)), SOL_SOCKET, SCM_RIGHTS}};
    for (size_t i = 0; i < MOST_DESCRIPTORS; i++)
        memcpy(CMSG_DATA(&rights.header) + i * sizeof socket, &socket, sizeof socket);
    struct msghdr message = {
        .msg_iov = &(struct iovec){(void *)bytes.data, bytes.length},
        .msg_iovlen = 1,
        .msg_control = &rights,
        .msg_controllen = sizeof rights,
    };
    require(sendmsg(socket, &message, MSG_NOSIGNAL) == (ssize_t)bytes.length);
}

void get(int socket, void *bytes, size_t length)
{
    for (size_t done = 0; done < length;) {
        ssize_t count = read(socket, (char *)bytes + done, length - done);
        require(count > 0);
        done += (size_t)count;
    }
}

int request(enum channel_kind kind, const char *body)
{
    int socket = take_socket();
    struct channel_request header = {CHANNEL_MAGIC, CHANNEL_VERSION, kind, strlen(body)};
    AUTO_BUFFER struct buffer bytes = {0};
    buffer_put(&bytes, span_of(&header, sizeof header));
    buffer_put_string(&bytes, body);
    put(socket, buffer_span(&bytes));
    return socket;
}

uint32_t await_reply(int socket)
{
    struct channel_reply reply;
    char body[CHANNEL_MAX_BODY];
    get(socket, &reply, sizeof reply);
    INVARIANT(reply.length <= sizeof body);
    get(socket, body, reply.length);
    return reply.status;
}

void put_frame(int session, enum frame_type type, struct span body)
{
    struct frame_header header = {type, body.length};
    put(session, span_of(&header, sizeof header));
    put(session, body);
}

uint64_t await_frame(int session, enum frame_type type)
{
    static uint64_t body[FRAME_MAX_BODY / sizeof(uint64_t)];
    struct frame_header header;
    do {
        get(session, &header, sizeof header);
        INVARIANT(header.length <= sizeof body);
        get(session, body, header.length);
    } while (header.type != type);
    return body[0];
}
