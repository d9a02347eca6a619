#include "guest/micro/host/channel.h"

#include "guest/micro/memory/heap.h"

#define WINDOW (256 * KIB)

int channel_send(struct connection *connection, const void *bytes, size_t length)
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
        vsock_send(connection, (const uint8_t *)bytes + done, step);
        done += step;
    }
    return 0;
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

static int ask(struct connection *connection, enum channel_kind kind, const void *body,
               size_t length)
{
    AUTO_FREE struct channel_request *request = heap_new(sizeof *request + length);
    *request =
        (struct channel_request){CHANNEL_MAGIC, CHANNEL_VERSION, (uint16_t)kind, (uint32_t)length};
    if (length)
        memcpy(request + 1, body, length);
    struct channel_reply reply;
    int result = channel_send(connection, request, sizeof *request + length)
                     ?: channel_receive(connection, &reply, sizeof reply);
    if (result != 0)
        return result;
    AUTO_FREE void *unused = heap_new(reply.length);
    return -(int)reply.status ?: channel_receive(connection, unused, reply.length);
}

int channel_open(enum channel_kind kind, const void *body, size_t length,
                 struct connection **connection)
{
    struct connection *fresh = vsock_connect(WINDOW);
    if (!fresh)
        return -EIO;
    int result = ask(fresh, kind, body, length);
    if (result < 0)
        vsock_close(fresh);
    else
        *connection = fresh;
    return result;
}
