/*
 * Sockets, for the files that implement them: Unix ones, TCP, UDP, and netlink to list the loopback
 * addresses. There are no packets. A sender puts bytes straight into the queue of the socket that
 * receives, or, if it is a remote socket, into a connection to the host.
 */
#pragma once

#include <sys/socket.h>

#include "guest/micro/host/vsock.h"
#include "guest/micro/ipc/address.h"
#include "guest/micro/ipc/events.h"
#include "guest/micro/ipc/queue.h"

/* What a record counts for against a buffer's size, beside its bytes. */
#define RECORD_COST 768
#define MAX_PASSED_FILES 253

/* Files on their way through a Unix socket, each with a reference. */
struct parcel {
    struct link link;
    size_t count;
    struct file *files[];
};

/* Describes a stretch of a queue: a datagram, or bytes of a stream that came with files. */
struct record {
    struct link link;
    uint64_t start; /* counted as `consumed` is */
    size_t length;
    struct parcel *parcel;
    struct address sender;
};

enum socket_state {
    SOCKET_IDLE,
    SOCKET_LISTENING,
    SOCKET_CONNECTING, /* the host has not answered yet */
    SOCKET_CONNECTED   /* and stays so when the peer has gone */
};

/* The options that have an effect, then room for the ones that are only remembered. */
enum socket_option {
    OPTION_REUSE_ADDRESS,
    OPTION_REUSE_PORT,
    OPTION_SEND_BUFFER,
    OPTION_RECEIVE_BUFFER,
    OPTION_URGENT_IN_LINE,
    OPTION_IPV6_ONLY,
    OPTION_INERT,
    OPTION_COUNT = 35
};

struct socket_settings {
    int options[OPTION_COUNT];
    struct linger linger;
    uint64_t send_timeout; /* 0 for none */
    uint64_t receive_timeout;
};

struct socket {
    struct file file;
    int family;
    int type;
    enum socket_state state;
    struct socket_settings settings;
    int error; /* a positive errno, until a call has reported it */

    struct address name;
    struct link bound_link;
    bool port_was_chosen; /* by the agent, and so outlasts a connection */
    bool host_was_chosen;
    struct address peer_name;
    int owner_id; /* the process that made it, or that listens */
    int peer_id;

    /* Where sends go. NULL once that socket is closed, and always for UDP. */
    struct socket *peer;
    struct list senders; /* the sockets whose peer this is */
    struct link sender_link;

    struct connection *remote; /* stands in for `peer` and `received` */
    struct link remote_link;
    struct waiter remote_waiter;
    bool is_tunnel; /* of CHANNEL_CONNECT, whose host tells an end from an abort */

    struct list unaccepted; /* of a listener */
    struct link unaccepted_link;
    size_t unaccepted_count;
    size_t backlog;

    struct byte_queue received;
    uint64_t consumed; /* bytes that have left `received` */
    struct list records;
    size_t record_count;
    bool has_urgent; /* TCP's one byte out of band */
    uint8_t urgent;

    bool read_shut;
    bool write_shut;
    bool peer_finished;   /* TCP's FIN has come */
    bool was_reset;       /* or its RST */
    bool connect_pending; /* a connect gave EINPROGRESS, and none has given its outcome */
};

/* The one that an agent's call sends or receives, beside its bytes. */
struct message {
    struct io *io;
    int flags;             /* the call's MSG_* */
    struct address other;  /* where to, or where from; AF_UNSPEC if none */
    struct parcel *parcel; /* whoever takes it leaves NULL */
    bool truncated;
};

static inline bool socket_is_ip(const struct socket *socket)
{
    return socket->family == AF_INET || socket->family == AF_INET6;
}

static inline bool socket_is_tcp(const struct socket *socket)
{
    return socket_is_ip(socket) && socket->type == SOCK_STREAM;
}

static inline bool socket_is_udp(const struct socket *socket)
{
    return socket_is_ip(socket) && socket->type == SOCK_DGRAM;
}

/* socket.c */

/* Woken when a listener or a Unix datagram socket that was full has room, or has gone. */
extern struct wait_queue socket_vacancies;

struct socket *socket_new(int family, int type);
/* With a reference for the caller: 0, -EBADF or -ENOTSOCK. */
int socket_get(int fd, struct socket **socket);
#define AUTO_SOCKET AUTO(socket_release)
void socket_release(struct socket **socket);

/* `peer` may be NULL. */
void socket_set_peer(struct socket *socket, struct socket *peer);
/* Connects the two to each other. */
void socket_join(struct socket *a, struct socket *b);
/* Takes in the end of the peer's bytes, as a FIN does. */
void socket_receive_fin(struct socket *socket);
/* Ends a TCP connection as an RST does. */
void socket_reset(struct socket *socket, int error);
/* Whether it is connected, as getpeername and shutdown see it. */
bool socket_has_connection(const struct socket *socket);
/* The waiting error, negated, which it clears. */
int socket_take_error(struct socket *socket);

/* When a call with these MSG_* flags stops waiting: 0 if it may not wait at all. */
uint64_t socket_deadline(const struct socket *socket, uint64_t timeout, int flags);
/* wait_for, with the errors that socket calls give. */
int socket_wait(struct wait_queue *queue, unsigned wanted, uint64_t deadline);
/* Waits while the socket is SOCKET_CONNECTING. */
int socket_await_answer(struct socket *socket, uint64_t deadline);

/* binding.c */

/* Gives it a name that is free, unless it has one. 0 or -EADDRINUSE. */
int binding_ensure(struct socket *socket);
/* Makes its present name known, without a check: for a socket that shares its listener's. */
void binding_add(struct socket *socket);
void binding_remove(struct socket *socket);
/* Whether another socket's name stands in the way of this one's. */
bool binding_conflicts(const struct socket *socket);
/* The Unix socket of the same type at `address`: 0, or the error for a connect. */
int binding_find_unix(const struct socket *socket, struct address *address, struct socket **found);
/* The agent's listener or UDP socket that takes what comes from `from` to `to`, or NULL. */
struct socket *binding_find_port(int type, const struct address *to, const struct address *from);
/*
 * Makes `to` definite, binds the socket if need be, and stores the address that it sends from.
 * Every TCP and UDP destination passes through here. Beyond this machine UDP reaches only DNS_PORT,
 * and any other is -ENETUNREACH.
 */
int binding_route(struct socket *socket, struct address *to, struct address *from);

/* send.c and receive.c */

/* The count of bytes, or an error. */
long socket_send(struct socket *socket, struct message *message);
long socket_receive(struct socket *socket, struct message *message);
size_t socket_unread(const struct socket *socket);
/* Whether poll should say that there is room to send. */
bool socket_is_writable(const struct socket *socket);
void socket_discard_received(struct socket *socket);

/* parcel.c */

struct parcel *parcel_new(size_t capacity);
/* With a further reference to each file. NULL for NULL. */
struct parcel *parcel_copy(const struct parcel *parcel);
/* Drops the files of the parcel, if there is one, and leaves NULL. */
void parcel_release(struct parcel **parcel);

/* remote.c */

/* Each gives 0 or an error. The first leaves the socket connected, and the second connecting. */
int remote_connect_channel(struct socket *socket);
int remote_connect_tcp(struct socket *socket, const struct address *to);
/* Whether a TCP connection that no listener takes goes to the host. */
bool remote_reaches(const struct address *to);
/* Passes on a half-close. */
void remote_finish(struct socket *socket);
void remote_close(struct socket *socket);

/* Neither waits: the count, -EAGAIN if there is no room, or another error. */
long remote_send(struct socket *socket, struct io *io);
long remote_receive(struct socket *socket, struct message *message);
bool remote_is_writable(const struct socket *socket);

/* options.c */

struct socket_settings socket_default_settings(const struct socket *socket);
