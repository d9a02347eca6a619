/* Remote sockets: those whose other end is a connection to the host. */
#include "guest/micro/ipc/remote.h"

#include "guest/micro/host/batch.h"
#include "guest/micro/host/channel.h"
#include "guest/micro/ipc/names.h"
#include "guest/micro/ipc/socket.h"
#include "guest/micro/memory/frames.h"
#include "guest/micro/memory/heap.h"
#include "guest/micro/process/time.h"

/* Of the partition's 256. The rest are the session, stdin, and those that the host is closing. */
#define MAX_REMOTE_SOCKETS 240
#define FIRST_WINDOW (32 * KIB)
/* The host accepts at once, unless it has no connection left. Deciding may take far longer. */
#define ACCEPT_TIMEOUT (10 * SECOND)
#define WRITABLE_ROOM (64 * KIB)
#define HTTP_PORT 80

static struct list remote_sockets;
static size_t connections_in_use;
static struct frame_loopback *loopbacks;
static size_t loopback_count;

void remote_reserve_connection(void)
{
    connections_in_use++;
}

void remote_add_loopback(const struct frame_loopback *granted)
{
    size_t size = loopback_count * sizeof *granted;
    loopbacks = heap_resize(loopbacks, size, size + sizeof *granted);
    loopbacks[loopback_count++] = *granted;
}

void remote_forget_loopbacks(void)
{
    loopback_count = 0;
}

bool remote_reaches(const struct address *to)
{
    for (size_t i = 0; i < loopback_count; i++) {
        if (memcmp(loopbacks[i].address, &to->host, sizeof to->host) == 0 &&
            (!loopbacks[i].port || loopbacks[i].port == to->port))
            return true;
    }
    return !host_is_local(&to->host);
}

/* Ends SOCKET_CONNECTING, once the whole reply has come or none can. */
static void take_reply(struct socket *socket)
{
    struct channel_reply reply = {0};
    struct io io = io_of_kernel(&reply, sizeof reply);
    vsock_peek(socket->remote, &io);
    size_t unread = vsock_unread(socket->remote);
    bool is_whole = unread >= sizeof reply + reply.length;
    if (!is_whole && !vsock_has_ended(socket->remote))
        return;
    vsock_skip(socket->remote, min_of(unread, sizeof reply + reply.length));
    socket->state = SOCKET_CONNECTED;
    if (!is_whole || reply.status)
        socket_reset(socket, is_whole ? (int)reply.status : ECONNRESET);
    wait_queue_wake(socket->file.changes, 0);
}

static void take_end(struct socket *socket)
{
    bool host_has_closed = vsock_room(socket->remote) < 0;
    bool is_abrupt = vsock_was_reset(socket->remote) ||
                     (host_has_closed && socket->is_tunnel && !socket->write_shut);
    if (is_abrupt && !socket->peer_finished) {
        socket_reset(socket, ECONNRESET);
        return;
    }
    socket->write_shut |= host_has_closed && socket->family == AF_UNIX;
    socket_receive_fin(socket);
}

static void follow_host(struct waiter *waiter, unsigned events)
{
    struct socket *socket = CONTAINER_OF(waiter, struct socket, remote_waiter);
    if (socket->state == SOCKET_CONNECTING)
        take_reply(socket);
    if (socket->state == SOCKET_CONNECTING || socket->was_reset)
        return;
    if (vsock_has_ended(socket->remote)) {
        take_end(socket);
        events = 0;
    }
    wait_queue_wake(socket->file.changes, events);
}

static int open_connection(struct socket *socket, enum socket_state state)
{
    if (connections_in_use >= MAX_REMOTE_SOCKETS)
        return -EMFILE;
    if (!frames_can_spare(FIRST_WINDOW / PAGE_BYTES))
        return -ENOBUFS;
    socket->remote = vsock_connect(FIRST_WINDOW, time_after(ACCEPT_TIMEOUT));
    if (!socket->remote)
        return -EMFILE;
    connections_in_use++;
    list_append(&remote_sockets, &socket->remote_link);
    socket->state = state;
    socket->remote_waiter = (struct waiter){.notify = follow_host};
    wait_queue_join(vsock_changes(socket->remote), &socket->remote_waiter);
    return 0;
}

int remote_connect_channel(struct socket *socket)
{
    int error = open_connection(socket, SOCKET_CONNECTED);
    wait_queue_wake(socket->file.changes, POLLOUT);
    return error;
}

static bool is_service(const char *name)
{
    size_t length = strlen(name);
    return length > strlen(CHANNEL_DOMAIN) &&
           strcmp(name + length - strlen(CHANNEL_DOMAIN), CHANNEL_DOMAIN) == 0;
}

int remote_connect_tcp(struct socket *socket, const struct address *to)
{
    char body[DNS_MAX_NAME + sizeof ":65535"];
    const char *name = names_behind(&to->host);
    size_t length =
        name ? format(body, sizeof body, "%s", name) : host_format(body, sizeof body, &to->host);
    socket->is_tunnel = !(name && to->port == HTTP_PORT && is_service(name));
    if (socket->is_tunnel)
        length += format(body + length, sizeof body - length, ":%u", to->port);
    socket->peer_name = *to;

    int error = open_connection(socket, SOCKET_CONNECTING);
    /* If the host has gone already, follow_host hears of it. */
    if (!error)
        channel_request(socket->remote, socket->is_tunnel ? CHANNEL_CONNECT : CHANNEL_HTTP, body,
                        length);
    return error;
}

void remote_finish(struct socket *socket)
{
    batch_flush();
    vsock_finish(socket->remote);
}

void remote_finish_all(void)
{
    list_for_each (socket, &remote_sockets, struct socket, remote_link)
        remote_finish(socket);
}

void remote_close(struct socket *socket)
{
    if (!socket->remote)
        return;
    batch_flush();
    wait_queue_leave(vsock_changes(socket->remote), &socket->remote_waiter);
    vsock_close(socket->remote);
    socket->remote = NULL;
    list_remove(&remote_sockets, &socket->remote_link);
    connections_in_use--;
}

bool remote_is_writable(const struct socket *socket)
{
    long room = batch_room(socket->remote);
    return room < 0 || (size_t)room >= WRITABLE_ROOM;
}

long remote_send(struct socket *socket, struct io *io)
{
    long room = batch_room(socket->remote);
    if (room < 0) {
        socket->write_shut = true;
        return socket_is_tcp(socket) ? -ECONNRESET : -EPIPE;
    }
    return room ? batch_send(socket->remote, io) : -EAGAIN;
}

long remote_receive(struct socket *socket, struct message *message)
{
    long length = (long)min_of(message->io->left, vsock_unread(socket->remote));
    if (socket_is_tcp(socket) && (message->flags & MSG_TRUNC))
        message->io->left -= (size_t)length;
    else
        length = vsock_peek(socket->remote, message->io);
    if (length > 0 && !(message->flags & MSG_PEEK)) {
        vsock_skip(socket->remote, (size_t)length);
        vsock_widen(socket->remote);
    }
    return length;
}
