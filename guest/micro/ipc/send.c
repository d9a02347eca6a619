/* Sending bytes and files from one socket to another. */
#include "guest/micro/ipc/interfaces.h"
#include "guest/micro/ipc/names.h"
#include "guest/micro/ipc/socket.h"
#include "guest/micro/memory/heap.h"
#include "guest/micro/process/task.h"

#define MAX_UDP_OVER_IPV4 65507
#define MAX_UDP_OVER_IPV6 65527
/* By this much a Unix datagram must be smaller than its sender's buffer. */
#define DATAGRAM_MARGIN 32

static size_t load_of(const struct socket *socket)
{
    return socket->received.length + socket->record_count * RECORD_COST;
}

/* How much `sender` may have waiting at `target`. */
static size_t limit_between(const struct socket *sender, const struct socket *target)
{
    size_t sending = (size_t)sender->settings.options[OPTION_SEND_BUFFER];
    size_t receiving = (size_t)target->settings.options[OPTION_RECEIVE_BUFFER];
    if (sender->family == AF_UNIX)
        return sending;
    return socket_is_tcp(sender) ? sending + receiving : receiving;
}

static size_t room_between(const struct socket *sender, const struct socket *target)
{
    size_t limit = limit_between(sender, target);
    return limit - min_of(limit, load_of(target));
}

/* As in Linux, a sender is left asleep until it can send a good deal. */
bool socket_is_writable(const struct socket *socket)
{
    if (!socket->peer)
        return !socket->remote || remote_is_writable(socket);
    size_t limit = limit_between(socket, socket->peer);
    return load_of(socket->peer) <= (socket_is_tcp(socket) ? limit / 3 * 2 : limit / 4);
}

/* Describes the last `length` bytes of the queue. */
static void add_record(struct socket *target, size_t length, const struct address *sender,
                       struct message *message)
{
    struct record *record = heap_new(sizeof *record);
    record->start = target->consumed + target->received.length - length;
    record->length = length;
    record->sender = *sender;
    record->parcel = message->parcel;
    message->parcel = NULL;
    list_append(&target->records, &record->link);
    target->record_count++;
}

/* 0, or the reason why a stream takes no more. */
static int check_stream(struct socket *socket)
{
    if (socket_is_tcp(socket) && socket->error)
        return socket_take_error(socket);
    if (socket->state != SOCKET_CONNECTED)
        return socket_is_tcp(socket) ? -EPIPE : -ENOTCONN;
    return socket->write_shut ? -EPIPE : 0;
}

/* Sends what there is room for: the count, -EAGAIN if there is none, or another error. */
static long send_some(struct socket *socket, struct message *message)
{
    struct socket *peer = socket->peer;
    size_t length = message->io->left;
    if (!length)
        return 0;
    if (socket->remote)
        return remote_send(socket, message->io);
    if (!peer) { /* TCP learns of a close only by sending once more */
        socket_reset(socket, EPIPE);
        message->io->left = 0;
        return (long)length;
    }
    size_t room = room_between(socket, peer);
    long added = room ? queue_add(&peer->received, message->io, room) : -EAGAIN;
    if (added < 0)
        return added;
    if (message->parcel)
        add_record(peer, (size_t)added, &socket->name, message);
    wait_queue_wake(peer->file.changes, POLLIN);
    return added;
}

static long send_stream(struct socket *socket, struct message *message, uint64_t deadline)
{
    if (socket->family == AF_UNIX && message->other.family != AF_UNSPEC)
        return socket->state == SOCKET_CONNECTED ? -EISCONN : -EOPNOTSUPP;
    long sent = 0;
    long result;
    do {
        if (sent && socket->error)
            break; /* and leave it for the next call */
        result = socket_await_answer(socket, deadline);
        if (result)
            break;
        result = check_stream(socket);
        if (!result)
            result = send_some(socket, message);
        if (result == -EAGAIN)
            result = socket_wait(socket->file.changes, POLLOUT, deadline);
        if (result > 0)
            sent += result;
    } while (result >= 0 && message->io->left);
    if (!sent && result == -EPIPE && !(message->flags & MSG_NOSIGNAL))
        signal_raise(SIGPIPE);
    return sent ? sent : result;
}

/* All of it or nothing. */
static long deliver(struct socket *target, const struct address *sender, struct message *message)
{
    size_t before = target->received.length;
    size_t length = message->io->left;
    long added = queue_add(&target->received, message->io, length);
    if (added != (long)length) {
        queue_truncate(&target->received, before);
        return added < 0 ? added : -EFAULT;
    }
    add_record(target, length, sender, message);
    wait_queue_wake(target->file.changes, POLLIN);
    return added;
}

/* Plays the name server that `server` was to be. Like one, it ignores what is not a query. */
static long answer_query(struct socket *socket, const struct address *server, struct io *query)
{
    uint8_t packet[DNS_MAX_PACKET];
    long length = (long)query->left;
    long taken = io_get(query, packet, sizeof packet);
    if (taken < 0)
        return taken;
    struct io answer = io_of_kernel(packet, names_answer(packet, (size_t)taken));
    if (answer.left && room_between(socket, socket))
        deliver(socket, server, &(struct message){.io = &answer});
    return length;
}

static long send_udp(struct socket *socket, struct message *message)
{
    bool connected = socket->state == SOCKET_CONNECTED;
    bool addressed = message->other.family != AF_UNSPEC;
    if (!addressed && !connected)
        return -EDESTADDRREQ;
    struct address to = addressed ? message->other : socket->peer_name;
    struct address from;
    int error = to.port ? binding_route(socket, &to, &from) : -EINVAL;
    if (error)
        return error;
    size_t length = message->io->left;
    if (length > (host_is_ipv4(&to.host) ? MAX_UDP_OVER_IPV4 : MAX_UDP_OVER_IPV6))
        return -EMSGSIZE;
    if (socket->error)
        return socket_take_error(socket);
    if (socket->write_shut)
        return -EPIPE;

    struct socket *target = binding_find_port(SOCK_DGRAM, &to, &from);
    if (target && room_between(socket, target))
        return deliver(target, &from, message);
    if (!target && to.port == DNS_PORT)
        return answer_query(socket, &to, message->io);
    if (!target && connected && to.port == socket->peer_name.port) {
        socket->error = ECONNREFUSED;
        wait_queue_wake(socket->file.changes, POLLERR);
    }
    return (long)length;
}

/* Where a Unix datagram goes, if that socket will have it. */
static int find_target(struct socket *socket, struct address *to, struct socket **target)
{
    *target = socket->peer;
    if (socket->error)
        return socket_take_error(socket);
    if (socket->write_shut)
        return -EPIPE;
    if (socket->type == SOCK_DGRAM && to->family != AF_UNSPEC) {
        int error = binding_find_unix(socket, to, target);
        if (error)
            return error;
    } else if (!*target) {
        bool peer_has_gone = socket->state == SOCKET_CONNECTED;
        if (peer_has_gone)
            socket->state = SOCKET_IDLE;
        return peer_has_gone ? -ECONNREFUSED : -ENOTCONN;
    }
    if ((*target)->state == SOCKET_CONNECTED && (*target)->peer != socket)
        return -EPERM;
    return (*target)->read_shut ? -EPIPE : 0;
}

static long send_unix_datagram(struct socket *socket, struct message *message, uint64_t deadline)
{
    if (message->io->left + DATAGRAM_MARGIN > (size_t)socket->settings.options[OPTION_SEND_BUFFER])
        return -EMSGSIZE;
    for (;;) {
        struct socket *target;
        int error = find_target(socket, &message->other, &target);
        if (!error && room_between(socket, target))
            return deliver(target, &socket->name, message);
        if (!error)
            error = socket_wait(&socket_vacancies, 0, deadline);
        if (error)
            return error;
    }
}

static long ask_kernel(struct socket *socket, struct message *message)
{
    struct netlink_answer answer = {0};
    long length = (long)message->io->left;
    int error = room_between(socket, socket) ? interfaces_answer(message->io, &answer) : -ENOBUFS;
    if (error)
        return error;
    struct io io = io_of_kernel(answer.bytes, answer.length);
    return deliver(socket, &socket->name, &(struct message){.io = &io}) < 0 ? -ENOBUFS : length;
}

/* The last byte is the urgent one. */
static long send_urgent(struct socket *socket, struct message *message, uint64_t deadline)
{
    long ordinary = (long)--message->io->left;
    long sent = send_stream(socket, message, deadline);
    struct socket *peer = socket->peer;
    message->io->left = 1;
    if (sent != ordinary || !peer || io_get(message->io, &peer->urgent, 1) < 0)
        return sent;
    peer->has_urgent = true;
    wait_queue_wake(peer->file.changes, POLLPRI);
    return sent + 1;
}

long socket_send(struct socket *socket, struct message *message)
{
    bool urgent = message->flags & MSG_OOB;
    if (urgent && !socket_is_tcp(socket))
        return -EOPNOTSUPP;
    if (socket->family == AF_NETLINK)
        return ask_kernel(socket, message);
    if (socket_is_udp(socket))
        return send_udp(socket, message);
    uint64_t deadline = socket_deadline(socket, socket->settings.send_timeout, message->flags);
    if (urgent && message->io->left && socket->peer &&
        !socket->peer->settings.options[OPTION_URGENT_IN_LINE])
        return send_urgent(socket, message, deadline);
    return socket->type == SOCK_STREAM ? send_stream(socket, message, deadline)
                                       : send_unix_datagram(socket, message, deadline);
}
