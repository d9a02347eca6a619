/* Making connections. One within the guest is whole as soon as connect returns. */
#include "guest/micro/fs/fd.h"
#include "guest/micro/fs/fs.h"
#include "guest/micro/ipc/calls.h"
#include "guest/micro/ipc/socket.h"
#include "guest/micro/process/task.h"

long sys_listen(int fd, int backlog)
{
    AUTO_SOCKET struct socket *socket = NULL;
    int error = socket_get(fd, &socket);
    if (error)
        return error;
    if (socket->type == SOCK_DGRAM)
        return -EOPNOTSUPP;
    if (socket->state == SOCKET_CONNECTING || socket->state == SOCKET_CONNECTED)
        return -EINVAL;
    if (socket->family == AF_UNIX && !socket->name.path_length)
        return -EINVAL;
    if (socket_is_tcp(socket) && (binding_ensure(socket) || binding_conflicts(socket)))
        return -EADDRINUSE;
    socket->state = SOCKET_LISTENING;
    socket->owner_id = current->process->id;
    /* Past its backlog TCP only makes a client try again, so it may as well be let in. */
    socket->backlog = socket_is_tcp(socket) ? SOMAXCONN : min_of((size_t)backlog, SOMAXCONN);
    wait_queue_wake(&socket_vacancies, 0);
    return 0;
}

static bool is_full(const struct socket *listener)
{
    return listener->unaccepted_count > listener->backlog;
}

static int await_client(struct socket *listener)
{
    uint64_t deadline = socket_deadline(listener, listener->settings.receive_timeout, 0);
    while (!listener->unaccepted_count) {
        if (listener->state != SOCKET_LISTENING || (listener->read_shut && deadline))
            return -EINVAL;
        int error = socket_wait(listener->file.changes, POLLIN, deadline);
        if (error)
            return error;
    }
    return 0;
}

long sys_accept4(int fd, user_address address, user_address length, int flags)
{
    if (flags & ~(SOCK_CLOEXEC | SOCK_NONBLOCK))
        return -EINVAL;
    AUTO_SOCKET struct socket *listener = NULL;
    int error = socket_get(fd, &listener);
    if (!error)
        error = listener->type == SOCK_DGRAM ? -EOPNOTSUPP : await_client(listener);
    if (error)
        return error;

    /* It leaves the queue last, so that no connection is lost to -EMFILE. */
    struct socket *socket = LIST_ITEM(listener->unaccepted.first, struct socket, unaccepted_link);
    error = address ? address_write(&socket->peer_name, socket->family, address, length) : 0;
    int accepted = error ? error : fd_install(file_hold(&socket->file), flags & SOCK_CLOEXEC);
    if (accepted < 0)
        return accepted;
    if (is_full(listener))
        wait_queue_wake(&socket_vacancies, 0);
    list_remove(&listener->unaccepted, &socket->unaccepted_link);
    listener->unaccepted_count--;
    socket->file.flags |= flags & SOCK_NONBLOCK;
    file_drop(&socket->file);
    return accepted;
}

/* Makes the server's end, called `name`, and queues it for accept. */
static struct socket *admit(struct socket *listener, struct socket *client,
                            const struct address *name)
{
    struct socket *server = socket_new(listener->family, listener->type);
    server->settings = listener->settings;
    server->owner_id = listener->owner_id;
    server->name = *name;
    client->owner_id = current->process->id;
    socket_join(client, server);
    list_append(&listener->unaccepted, &server->unaccepted_link);
    listener->unaccepted_count++;
    wait_queue_wake(listener->file.changes, POLLIN);
    wait_queue_wake(client->file.changes, POLLOUT);
    return server;
}

static int connect_unix_stream(struct socket *socket, struct address *to)
{
    uint64_t deadline = socket_deadline(socket, socket->settings.send_timeout, 0);
    for (;;) {
        struct socket *listener;
        int error = binding_find_unix(socket, to, &listener);
        bool to_channel = socket->type == SOCK_STREAM && fs_is_channel_socket(to->node);
        if (error && !to_channel)
            return error;
        if (!to_channel && (listener->state != SOCKET_LISTENING || listener->read_shut))
            return -ECONNREFUSED;
        if (socket->state != SOCKET_IDLE)
            return socket->state == SOCKET_CONNECTED ? -EISCONN : -EINVAL;
        if (to_channel) {
            socket->peer_name = *to;
            return remote_connect_channel(socket);
        }
        if (!is_full(listener)) {
            admit(listener, socket, &listener->name);
            return 0;
        }
        error = socket_wait(&socket_vacancies, 0, deadline);
        if (error)
            return error;
    }
}

/* Takes back the connection, and the parts of the name that came with it. */
static void disconnect(struct socket *socket)
{
    socket_set_peer(socket, NULL);
    remote_close(socket);
    socket->state = SOCKET_IDLE;
    if (socket->family == AF_UNIX)
        return;
    if (!socket->host_was_chosen)
        socket->name.host = address_unbound(socket->family).host;
    if (!socket->port_was_chosen) {
        binding_remove(socket);
        socket->name.port = 0;
    }
}

/* Reports how a TCP connect went. After a failure the socket can try again. */
static int conclude(struct socket *socket, int if_unanswered)
{
    uint64_t deadline = socket_deadline(socket, socket->settings.send_timeout, 0);
    int error = socket_await_answer(socket, deadline);
    if (error)
        return error == -EAGAIN ? if_unanswered : error;
    socket->connect_pending = false;
    if (socket->state == SOCKET_IDLE) /* another thread has had the failure */
        return -ECONNABORTED;
    /* A reset that came after the peer's first bytes is for whoever reads those. */
    if (!socket->was_reset || socket_unread(socket))
        return 0;
    disconnect(socket);
    socket_discard_received(socket);
    socket->was_reset = socket->peer_finished = socket->read_shut = socket->write_shut = false;
    return socket->error ? socket_take_error(socket) : -ECONNABORTED;
}

static int connect_tcp(struct socket *socket, struct address *to)
{
    if (to->family == AF_UNSPEC)
        return -EAFNOSUPPORT;
    if (socket->connect_pending)
        return conclude(socket, -EALREADY);
    if (socket->state != SOCKET_IDLE)
        return -EISCONN;
    struct address from;
    int error = binding_route(socket, to, &from);
    if (error)
        return error;

    socket->name = from;
    socket->state = SOCKET_CONNECTED;
    struct socket *listener = binding_find_port(SOCK_STREAM, to, &from);
    if (listener && !is_full(listener))
        binding_add(admit(listener, socket, to));
    else if (listener)
        error = -ETIMEDOUT;
    else
        error = remote_reaches(to) ? remote_connect_tcp(socket, to) : -ECONNREFUSED;
    if (error)
        socket_reset(socket, -error);
    socket->connect_pending = true;
    return socket->file.flags & O_NONBLOCK ? -EINPROGRESS : conclude(socket, -EINPROGRESS);
}

static int connect_datagram(struct socket *socket, struct address *to)
{
    if (to->family == AF_UNSPEC) {
        disconnect(socket);
        return 0;
    }
    if (socket_is_udp(socket)) {
        struct address from;
        int error = binding_route(socket, to, &from);
        if (error)
            return error;
        socket->name = from;
        socket->peer_name = *to;
    } else {
        struct socket *peer;
        int error = binding_find_unix(socket, to, &peer);
        if (error)
            return error;
        if (peer->state == SOCKET_CONNECTED && peer->peer != socket)
            return -EPERM;
        socket_set_peer(socket, peer);
        socket->peer_name = peer->name;
    }
    socket->state = SOCKET_CONNECTED;
    return 0;
}

long sys_connect(int fd, user_address address, int length)
{
    AUTO_SOCKET struct socket *socket = NULL;
    struct address to;
    int error = socket_get(fd, &socket);
    if (!error)
        error = address_read(&to, socket->family, address, length);
    if (error)
        return error;
    if (socket->type == SOCK_DGRAM)
        return connect_datagram(socket, &to);
    return socket_is_tcp(socket) ? connect_tcp(socket, &to) : connect_unix_stream(socket, &to);
}
