#include "guest/linux/host.h"

#include <poll.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <unistd.h>

#include <linux/vm_sockets.h>

#include "guest/linux/net/trap.h"

/* The host accepts at once, unless it is starved of time or has no connection left. */
static const struct timeval accept_timeout = {.tv_sec = 30};

int host_connect(void)
{
    static const struct sockaddr_vm host = {
        .svm_family = AF_VSOCK,
        .svm_cid = CHANNEL_HOST_CID,
        .svm_port = CHANNEL_PORT,
    };
    AUTO_FD int connection = socket(AF_VSOCK, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (connection < 0 ||
        setsockopt(connection, AF_VSOCK, SO_VM_SOCKETS_CONNECT_TIMEOUT_OLD, &accept_timeout,
                   sizeof accept_timeout) < 0 ||
        untrapped_connect(connection, &host, sizeof host) < 0)
        return -1;
    return fd_take(&connection);
}

int host_request(enum channel_kind kind, struct span body)
{
    struct channel_request request = {CHANNEL_MAGIC, CHANNEL_VERSION, (uint16_t)kind,
                                      (uint32_t)body.length};
    AUTO_BUFFER struct buffer bytes = {0};
    buffer_put(&bytes, span_of(&request, sizeof request));
    buffer_put(&bytes, body);
    AUTO_FD int connection = host_connect();
    return connection >= 0 && write_all(connection, buffer_span(&bytes)) ? fd_take(&connection)
                                                                         : -1;
}

int host_reply(int connection)
{
    struct channel_reply reply;
    char why[CHANNEL_MAX_BODY];
    bool is_whole = read_all(connection, &reply, sizeof reply) && reply.length <= sizeof why &&
                    read_all(connection, why, reply.length);
    return is_whole ? (int)reply.status : ECONNRESET;
}

int host_open(enum channel_kind kind, struct span body)
{
    AUTO_FD int connection = host_request(kind, body);
    if (connection < 0)
        return -1;
    errno = host_reply(connection);
    return errno ? -1 : fd_take(&connection);
}

void host_set_blocking(int connection, bool blocks)
{
    MUST(ioctl(connection, FIONBIO, &(int){!blocks}));
}

void frame_release(struct frame *frame)
{
    buffer_release(&frame->body);
}

/* As read_all, whether or not the session blocks. */
static bool receive(int session, uint8_t *bytes, size_t length)
{
    for (size_t done = 0; done < length;) {
        ssize_t count = read(session, bytes + done, length - done);
        if (count > 0)
            done += (size_t)count;
        else if (count < 0 && errno == EAGAIN)
            await_ready(session, POLLIN, NO_DEADLINE);
        else
            return false;
    }
    return true;
}

bool frame_receive(int session, struct frame *frame)
{
    struct frame_header header;
    if (!receive(session, (uint8_t *)&header, sizeof header))
        return false;
    frame->type = header.type;
    buffer_truncate(&frame->body, 0);
    if (!receive(session, buffer_reserve(&frame->body, header.length), header.length))
        return false;
    buffer_commit(&frame->body, header.length);
    return true;
}

void frame_put(struct buffer *out, enum frame_type type, struct span body)
{
    buffer_put_u32(out, type);
    buffer_put_counted(out, body);
}

void frames_release(struct frames *frames)
{
    for (size_t i = 0; i < frames->count; i++)
        frame_release(&frames->items[i]);
    free(frames->items);
}

void frames_take(struct frames *frames, struct frame *frame)
{
    frames->items = memory_grow(frames->items, frames->count, sizeof *frame);
    frames->items[frames->count++] = TAKE(*frame);
}

int frames_apply(const struct frames *frames, enum frame_type type,
                 int (*add)(struct reader *fields))
{
    int error = 0;
    for (size_t i = 0; i < frames->count && !error; i++) {
        struct reader fields = frame_fields(&frames->items[i]);
        if (frames->items[i].type == type)
            error = add(&fields);
    }
    return error;
}

char *frame_string(struct reader *fields)
{
    char *string = span_to_string(reader_take(fields, fields->rest.length));
    INVARIANT(string);
    return string;
}
