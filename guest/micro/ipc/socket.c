/* A socket as a file: making, polling, shutting down and closing it. */
#include "guest/micro/ipc/socket.h"

#include <linux/netlink.h>
#include <sys/ioctl.h>

#include "guest/micro/fs/fd.h"
#include "guest/micro/ipc/calls.h"
#include "guest/micro/ipc/interfaces.h"
#include "guest/micro/process/task.h"

#define TYPE_FLAGS (SOCK_CLOEXEC | SOCK_NONBLOCK)

struct wait_queue socket_vacancies;

static struct socket *socket_of(struct file *file)
{
    return CONTAINER_OF(file, struct socket, file);
}

int socket_take_error(struct socket *socket)
{
    int error = socket->error;
    socket->error = 0;
    return -error;
}

uint64_t socket_deadline(const struct socket *socket, uint64_t timeout, int flags)
{
    if ((socket->file.flags & O_NONBLOCK) || (flags & MSG_DONTWAIT))
        return 0;
    return timeout ? time_after(timeout) : FOREVER;
}

int socket_wait(struct wait_queue *queue, unsigned wanted, uint64_t deadline)
{
    if (deadline == FOREVER)
        return wait_for(queue, wanted, deadline);
    if (deadline_has_passed(deadline))
        return -EAGAIN;
    /* A call with a timeout is never restarted (signal(7)). */
    return wait_for(queue, wanted, deadline) == -ERESTART_CALL ? -EINTR : 0;
}

int socket_await_answer(struct socket *socket, uint64_t deadline)
{
    int error = 0;
    while (!error && socket->state == SOCKET_CONNECTING)
        error = socket_wait(socket->file.changes, 0, deadline);
    return error;
}

void socket_set_peer(struct socket *socket, struct socket *peer)
{
    if (socket->peer)
        list_remove(&socket->peer->senders, &socket->sender_link);
    socket->peer = peer;
    if (peer)
        list_append(&peer->senders, &socket->sender_link);
}

static void connect_to(struct socket *socket, struct socket *peer)
{
    socket_set_peer(socket, peer);
    socket->state = SOCKET_CONNECTED;
    socket->peer_name = peer->name;
    socket->peer_id = peer->owner_id;
}

void socket_join(struct socket *a, struct socket *b)
{
    connect_to(a, b);
    connect_to(b, a);
}

bool socket_has_connection(const struct socket *socket)
{
    bool tcp_is_over = socket->was_reset || (socket->peer_finished && socket->write_shut);
    return socket->state == SOCKET_CONNECTED && !tcp_is_over;
}

static void shut(struct socket *socket, bool reading, bool writing)
{
    if (writing && !socket->write_shut && socket->remote && !socket->was_reset)
        remote_finish(socket);
    socket->read_shut |= reading;
    socket->write_shut |= writing;
    wait_queue_wake(socket->file.changes, 0);
}

void socket_reset(struct socket *socket, int error)
{
    socket->error = error;
    socket->was_reset = true;
    shut(socket, true, true);
}

void socket_receive_fin(struct socket *socket)
{
    if (socket->peer_finished)
        return;
    socket->peer_finished = true;
    shut(socket, true, false);
}

/* Tells the other end of a connection that `socket` is closing, and whether anything is lost. */
static void hang_up(struct socket *socket, bool abruptly)
{
    struct socket *peer = socket->peer;
    socket_set_peer(socket, NULL);
    if (!peer || socket->type == SOCK_DGRAM)
        return;
    if (!socket_is_tcp(socket)) {
        peer->error = abruptly ? ECONNRESET : 0;
        shut(peer, true, true);
        return;
    }
    abruptly |= socket->settings.linger.l_onoff && !socket->settings.linger.l_linger;
    if (abruptly && socket_has_connection(socket))
        socket_reset(peer, peer->peer_finished ? EPIPE : ECONNRESET);
    else
        socket_receive_fin(peer);
}

static void stop_listening(struct socket *listener)
{
    listener->state = SOCKET_IDLE;
    listener->unaccepted_count = 0;
    list_for_each (socket, &listener->unaccepted, struct socket, unaccepted_link) {
        list_remove(&listener->unaccepted, &socket->unaccepted_link);
        hang_up(socket, true);
        file_drop(&socket->file);
    }
}

static void close_socket(struct file *file)
{
    struct socket *socket = socket_of(file);
    binding_remove(socket);
    remote_close(socket);
    hang_up(socket, socket->received.length || socket->record_count);
    stop_listening(socket);
    list_for_each (sender, &socket->senders, struct socket, sender_link) {
        socket_set_peer(sender, NULL);
        if (sender->type == SOCK_DGRAM)
            wait_queue_wake(sender->file.changes, POLLOUT);
    }
    socket_discard_received(socket);
    wait_queue_wake(&socket_vacancies, 0);
}

static long socket_read(struct file *file, struct io *io, uint64_t *position)
{
    (void)position;
    struct message message = {.io = io};
    long result = io->left ? socket_receive(socket_of(file), &message) : 0;
    parcel_release(&message.parcel);
    return result;
}

static long socket_write(struct file *file, struct io *io, uint64_t *position)
{
    (void)position;
    return socket_send(socket_of(file), &(struct message){.io = io});
}

static unsigned socket_poll(struct file *file)
{
    const struct socket *socket = socket_of(file);
    if (socket->state == SOCKET_CONNECTING)
        return 0;
    unsigned events = socket->error ? POLLERR : 0;
    if (socket->read_shut)
        events |= POLL_READABLE | POLLRDHUP;
    if (socket->read_shut && socket->write_shut)
        events |= POLLHUP;
    if (socket_unread(socket) || socket->record_count || socket->unaccepted_count)
        events |= POLL_READABLE;
    if (socket->has_urgent)
        events |= POLLPRI;
    if (socket->state == SOCKET_LISTENING)
        return events;
    if (socket->state == SOCKET_IDLE && socket->type != SOCK_DGRAM)
        events |= POLLHUP;
    if (socket_is_tcp(socket))
        return events | (socket->write_shut || socket_is_writable(socket) ? POLL_WRITABLE : 0);
    return events | (socket_is_writable(socket) ? POLL_WRITABLE | POLLWRBAND : 0);
}

static long count_unread(const struct socket *socket, user_address to)
{
    if (socket->state == SOCKET_LISTENING)
        return -EINVAL;
    const struct record *first = LIST_ITEM(socket->records.first, struct record, link);
    int count = (int)(first && socket->type == SOCK_DGRAM ? first->length : socket_unread(socket));
    return user_write(to, &count, sizeof count);
}

static long socket_ioctl(struct file *file, unsigned request, user_address argument)
{
    switch (request) {
    case FIONREAD:
        return count_unread(socket_of(file), argument);
    case TIOCOUTQ: /* what is sent has arrived */
        return user_write(argument, &(int){0}, sizeof(int));
    case SIOCGIFNAME:
    case SIOCGIFINDEX:
        return interfaces_look_up(request, argument);
    default:
        return -ENOTTY;
    }
}

static const struct file_operations socket_operations = {
    .kind = "socket",
    .mode = S_IFSOCK | ACCESSPERMS,
    .read = socket_read,
    .write = socket_write,
    .poll = socket_poll,
    .ioctl = socket_ioctl,
    .release = close_socket,
};

struct socket *socket_new(int family, int type)
{
    struct socket *socket =
        file_new(sizeof *socket, &socket_operations, O_RDWR | (type & SOCK_NONBLOCK));
    socket->family = family;
    socket->type = family == AF_NETLINK ? SOCK_DGRAM : type & ~TYPE_FLAGS;
    socket->name = address_unbound(family);
    socket->owner_id = current->process->id;
    socket->settings = socket_default_settings(socket);
    return socket;
}

int socket_get(int fd, struct socket **socket)
{
    AUTO_FILE struct file *file = fd_get(fd);
    if (!file)
        return -EBADF;
    if (file->operations != &socket_operations)
        return -ENOTSOCK;
    *socket = socket_of(file_hold(file));
    return 0;
}

void socket_release(struct socket **socket)
{
    if (*socket)
        file_drop(&(*socket)->file);
}

static int check_kind(int family, int type, int protocol)
{
    type &= ~TYPE_FLAGS;
    if (type < 0 || type > SOCK_PACKET)
        return -EINVAL;
    if (family == AF_NETLINK && (type == SOCK_RAW || type == SOCK_DGRAM))
        return protocol == NETLINK_ROUTE ? 0 : -EPROTONOSUPPORT;
    if (family != AF_UNIX && family != AF_INET && family != AF_INET6)
        return -EAFNOSUPPORT;
    if (type != SOCK_STREAM && type != SOCK_DGRAM && (type != SOCK_SEQPACKET || family != AF_UNIX))
        return -ESOCKTNOSUPPORT;
    int only = type == SOCK_STREAM ? IPPROTO_TCP : IPPROTO_UDP;
    return !protocol || protocol == (family == AF_UNIX ? PF_UNIX : only) ? 0 : -EPROTONOSUPPORT;
}

long sys_socket(int family, int type, int protocol)
{
    int error = check_kind(family, type, protocol);
    return error ? error : fd_install(&socket_new(family, type)->file, type & SOCK_CLOEXEC);
}

long sys_socketpair(int family, int type, int protocol, user_address numbers)
{
    int error = check_kind(family, type, protocol);
    if (error)
        return error;
    if (family != AF_UNIX)
        return -EOPNOTSUPP;
    struct socket *first = socket_new(family, type);
    struct socket *second = socket_new(family, type);
    socket_join(first, second);
    return install_pair(&first->file, &second->file, type & SOCK_CLOEXEC, numbers);
}

static int shut_down_tcp(struct socket *socket, bool reading, bool writing)
{
    if (socket->state == SOCKET_LISTENING) {
        if (reading)
            stop_listening(socket);
        wait_queue_wake(socket->file.changes, 0);
        return 0;
    }
    if (socket->state == SOCKET_CONNECTING) {
        remote_close(socket);
        socket->state = SOCKET_CONNECTED;
        socket_reset(socket, ECONNRESET);
        return 0;
    }
    if (!socket_has_connection(socket))
        return -ENOTCONN;
    shut(socket, reading, writing);
    if (writing && socket->peer)
        socket_receive_fin(socket->peer);
    return 0;
}

long sys_shutdown(int fd, int how)
{
    AUTO_SOCKET struct socket *socket = NULL;
    int error = socket_get(fd, &socket);
    if (error)
        return error;
    if (how != SHUT_RD && how != SHUT_WR && how != SHUT_RDWR)
        return -EINVAL;
    bool reading = how != SHUT_WR;
    bool writing = how != SHUT_RD;
    if (socket_is_tcp(socket))
        return shut_down_tcp(socket, reading, writing);
    shut(socket, reading, writing);
    if (socket->peer && socket->type != SOCK_DGRAM)
        shut(socket->peer, writing, reading);
    wait_queue_wake(&socket_vacancies, 0);
    /* Linux shuts an unconnected UDP socket down too, and then complains. */
    return socket_is_udp(socket) && socket->state != SOCKET_CONNECTED ? -ENOTCONN : 0;
}
