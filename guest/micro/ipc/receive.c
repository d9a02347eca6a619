/* Taking bytes and files out of a socket. */
#include "guest/micro/ipc/socket.h"
#include "guest/micro/memory/heap.h"

static struct record *first_record(const struct socket *socket)
{
    return LIST_ITEM(socket->records.first, struct record, link);
}

static void drop_record(struct socket *socket, struct record *record)
{
    list_remove(&socket->records, &record->link);
    socket->record_count--;
    parcel_release(&record->parcel);
    heap_free(record);
}

void socket_discard_received(struct socket *socket)
{
    list_for_each (record, &socket->records, struct record, link)
        drop_record(socket, record);
    queue_truncate(&socket->received, 0);
}

size_t socket_unread(const struct socket *socket)
{
    return socket->remote ? vsock_unread(socket->remote) : socket->received.length;
}

/* Takes `length` bytes off the queue, and `record` too unless it is NULL. */
static void consume(struct socket *socket, size_t length, struct record *record)
{
    queue_skip(&socket->received, length);
    socket->consumed += length;
    if (record)
        drop_record(socket, record);
    if (socket->family == AF_UNIX && socket->type != SOCK_STREAM)
        wait_queue_wake(&socket_vacancies, 0);
    list_for_each (sender, &socket->senders, struct socket, sender_link) {
        if (socket_is_writable(sender))
            wait_queue_wake(sender->file.changes, POLLOUT);
    }
}

/* A read ends with the first bytes that came with files, so that it gives one parcel at most. */
static long receive_some(struct socket *socket, struct message *message)
{
    if (socket->remote)
        return remote_receive(socket, message);
    struct record *record = first_record(socket);
    size_t length = min_of(message->io->left, socket->received.length);
    if (record)
        length = min_of(length, record->start + record->length - socket->consumed);
    long taken = (long)length;
    if (socket_is_tcp(socket) && (message->flags & MSG_TRUNC))
        message->io->left -= length;
    else
        taken = queue_peek(&socket->received, message->io, length);
    if (taken <= 0)
        return taken;
    if (record && socket->consumed + (size_t)taken > record->start)
        message->parcel = parcel_copy(record->parcel);
    if (!(message->flags & MSG_PEEK))
        consume(socket, (size_t)taken, message->parcel ? record : NULL);
    return taken;
}

static long receive_stream(struct socket *socket, struct message *message, uint64_t deadline)
{
    int error = socket_await_answer(socket, deadline);
    if (error)
        return error;
    if (socket->state != SOCKET_CONNECTED)
        return socket_is_tcp(socket) ? -ENOTCONN : -EINVAL;
    if (socket->family == AF_UNIX)
        message->other = socket->peer_name;
    bool wants_all = (message->flags & (MSG_WAITALL | MSG_PEEK)) == MSG_WAITALL;
    long total = 0;
    for (;;) {
        long result;
        if (socket_unread(socket)) {
            result = receive_some(socket, message);
            if (result >= 0 && (!wants_all || message->parcel || !message->io->left))
                return total + result;
        } else if (socket->error && !socket->peer_finished && !total) {
            result = socket_take_error(socket);
        } else if (socket->read_shut) {
            return total;
        } else {
            result = socket_wait(socket->file.changes, POLLIN, deadline);
        }
        if (result < 0)
            return total ? total : result;
        total += result;
    }
}

static long receive_datagram(struct socket *socket, struct message *message, uint64_t deadline)
{
    if (socket->type == SOCK_SEQPACKET && socket->state != SOCKET_CONNECTED)
        return -ENOTCONN;
    while (!socket->error && !socket->record_count) {
        if (socket->read_shut && (deadline || socket->type == SOCK_SEQPACKET))
            return 0;
        int error = socket_wait(socket->file.changes, POLLIN, deadline);
        if (error)
            return error;
    }
    if (socket->error)
        return socket_take_error(socket);

    struct record *record = first_record(socket);
    size_t length = record->length;
    size_t wanted = min_of(length, message->io->left);
    long copied = queue_peek(&socket->received, message->io, wanted);
    message->truncated = wanted < length;
    message->other = record->sender;
    message->parcel = parcel_copy(record->parcel);
    if (!(message->flags & MSG_PEEK))
        consume(socket, length, record);
    if (copied != (long)wanted)
        return -EFAULT;
    return (long)(message->flags & MSG_TRUNC ? length : wanted);
}

static long receive_urgent(struct socket *socket, struct message *message)
{
    if (!socket->has_urgent)
        return -EINVAL;
    socket->has_urgent = message->flags & MSG_PEEK;
    return io_put(message->io, &socket->urgent, 1);
}

long socket_receive(struct socket *socket, struct message *message)
{
    if ((message->flags & MSG_OOB) && !socket_is_udp(socket))
        return socket_is_tcp(socket) ? receive_urgent(socket, message) : -EOPNOTSUPP;
    if ((message->flags & MSG_ERRQUEUE) && socket->family != AF_UNIX)
        return -EAGAIN;
    uint64_t deadline = socket_deadline(socket, socket->settings.receive_timeout, message->flags);
    long result = socket->type == SOCK_STREAM ? receive_stream(socket, message, deadline)
                                              : receive_datagram(socket, message, deadline);
    if (socket->family == AF_UNIX && !message->other.path_length)
        message->other.family = AF_UNSPEC;
    return result;
}
