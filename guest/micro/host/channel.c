#include "guest/micro/host/channel.h"

#include "guest/micro/memory/heap.h"

#define WINDOW (256 * KIB)

static int send_all(struct connection *connection, const void *bytes, size_t length, bool asks)
{
    for (size_t done = 0; done < length;) {
        long room = vsock_room(connection);
        if (room < 0)
            return -EIO;
        if (room == 0) {
            vsock_stall();
            continue;
        }
        size_t step = min_of((size_t)room, length - done);
        struct io_piece run = {(uintptr_t)bytes + done, step};
        done += step;
        if (asks && done == length)
            vsock_ask(connection, &run, 1);
        else
            vsock_send(connection, &run, 1);
    }
    return 0;
}

int channel_send(struct connection *connection, const void *bytes, size_t length)
{
    return send_all(connection, bytes, length, false);
}

int channel_ask(struct connection *connection, const void *bytes, size_t length)
{
    return send_all(connection, bytes, length, true);
}

int channel_receive(struct connection *connection, void *bytes, size_t length)
{
    struct io io = io_of_kernel(bytes, length);
    while (io.left) {
        if (vsock_unread(connection))
            vsock_receive(connection, &io);
        else if (vsock_has_ended(connection))
            return -EIO;
        else
            vsock_stall();
    }
    return 0;
}

int channel_request(struct connection *connection, enum channel_kind kind, const void *body,
                    size_t length)
{
    AUTO_FREE struct channel_request *request = heap_new(sizeof *request + length);
    *request =
        (struct channel_request){CHANNEL_MAGIC, CHANNEL_VERSION, (uint16_t)kind, (uint32_t)length};
    if (length)
        memcpy(request + 1, body, length);
    return channel_send(connection, request, sizeof *request + length);
}

static int await_reply(struct connection *connection)
{
    struct channel_reply reply;
    int result = channel_receive(connection, &reply, sizeof reply);
    if (result != 0)
        return result;
    AUTO_FREE void *unused = heap_new(reply.length);
    return -(int)reply.status ?: channel_receive(connection, unused, reply.length);
}

int channel_open(enum channel_kind kind, const void *body, size_t length,
                 struct connection **connection)
{
    struct connection *fresh = vsock_connect(WINDOW, FOREVER);
    if (!fresh)
        return -EIO;
    int result = channel_request(fresh, kind, body, length) ?: await_reply(fresh);
    if (result < 0)
        vsock_close(fresh);
    else
        *connection = fresh;
    return result;
}

int channel_reopen(enum channel_kind kind, const void *body, size_t length,
                   struct connection *connection)
{
    if (!vsock_reconnect(connection))
        return -EIO;
    return channel_request(connection, kind, body, length) ?: await_reply(connection);
}
