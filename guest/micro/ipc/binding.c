/* Which socket has which name. */
#include "guest/micro/fs/fs.h"
#include "guest/micro/ipc/calls.h"
#include "guest/micro/ipc/names.h"
#include "guest/micro/ipc/socket.h"

#define BUCKET_COUNT 128
#define FIRST_FREE_PORT 32768
#define FREE_PORT_COUNT 28232

/* Every socket that has a name. Abstract names all fall into the first. */
static struct list buckets[BUCKET_COUNT];

static struct list *bucket_for(const struct address *address)
{
    return &buckets[(address->port + address->node) % BUCKET_COUNT];
}

static bool is_bound(const struct socket *socket)
{
    return socket->name.port || socket->name.path_length;
}

void binding_add(struct socket *socket)
{
    list_append(bucket_for(&socket->name), &socket->bound_link);
}

void binding_remove(struct socket *socket)
{
    if (list_holds(bucket_for(&socket->name), &socket->bound_link))
        list_remove(bucket_for(&socket->name), &socket->bound_link);
}

/* Each type of socket has abstract names of its own. */
static struct socket *find_unix(const struct address *address, int type)
{
    list_for_each (socket, bucket_for(address), struct socket, bound_link) {
        const struct address *name = &socket->name;
        if (socket->family != AF_UNIX || name->node != address->node)
            continue;
        if (name->path[0] || (socket->type == type && name->path_length == address->path_length &&
                              memcmp(name->path, address->path, name->path_length) == 0))
            return socket;
    }
    return NULL;
}

int binding_find_unix(const struct socket *socket, struct address *address, struct socket **found)
{
    if (!address->path_length)
        return -EINVAL;
    int error = address->path[0] ? fs_find_socket(address->path, &address->node) : 0;
    if (error)
        return error;
    *found = find_unix(address, socket->type);
    if (!*found)
        return -ECONNREFUSED;
    return (*found)->type == socket->type ? 0 : -EPROTOTYPE;
}

/* Whether the socket's name takes in `host`. */
static bool covers(const struct socket *socket, const struct in6_addr *host)
{
    const struct in6_addr *own = &socket->name.host;
    if (!host_is_wildcard(own))
        return host_equals(own, host);
    if (host_is_ipv4(own))
        return host_is_ipv4(host);
    return !host_is_ipv4(host) || !socket->settings.options[OPTION_IPV6_ONLY];
}

static bool both_have(const struct socket *a, const struct socket *b, enum socket_option option)
{
    return a->settings.options[option] && b->settings.options[option];
}

static bool conflicts(const struct socket *socket, bool may_share)
{
    list_for_each (other, bucket_for(&socket->name), struct socket, bound_link) {
        if (other == socket || other->type != socket->type || other->name.port != socket->name.port)
            continue;
        bool shares =
            both_have(socket, other, OPTION_REUSE_PORT) ||
            (both_have(socket, other, OPTION_REUSE_ADDRESS) && other->state != SOCKET_LISTENING);
        if (!(may_share && shares) &&
            (covers(socket, &other->name.host) || covers(other, &socket->name.host)))
            return true;
    }
    return false;
}

bool binding_conflicts(const struct socket *socket)
{
    return conflicts(socket, true);
}

static bool takes_from(const struct socket *socket, const struct address *from)
{
    if (socket->type == SOCK_STREAM)
        return socket->state == SOCKET_LISTENING;
    return socket->state == SOCKET_IDLE || (socket->peer_name.port == from->port &&
                                            host_equals(&socket->peer_name.host, &from->host));
}

/* Of several sockets that would do, the most particular gets the traffic. */
static int rank_of(const struct socket *socket)
{
    return (socket->state == SOCKET_CONNECTED) + !host_is_wildcard(&socket->name.host);
}

struct socket *binding_find_port(int type, const struct address *to, const struct address *from)
{
    if (!host_is_local(&to->host))
        return NULL;
    struct socket *best = NULL;
    list_for_each (socket, bucket_for(to), struct socket, bound_link) {
        if (socket->type == type && socket->name.port && socket->name.port == to->port &&
            takes_from(socket, from) && covers(socket, &to->host) &&
            (!best || rank_of(socket) >= rank_of(best)))
            best = socket;
    }
    return best;
}

/* Gives the socket the next name in turn, and says whether that is free. */
static bool try_next_name(struct socket *socket)
{
    static unsigned turn;
    struct address *name = &socket->name;
    turn = (turn + 1) % FREE_PORT_COUNT;
    if (socket->family != AF_UNIX) {
        name->port = (uint16_t)(FIRST_FREE_PORT + turn);
        return !conflicts(socket, false);
    }
    name->path_length = (uint8_t)(1 + format(name->path + 1, UNIX_PATH_SIZE, "%05x", turn));
    return !find_unix(name, socket->type);
}

int binding_ensure(struct socket *socket)
{
    if (is_bound(socket))
        return 0;
    for (unsigned tries = 0; tries < FREE_PORT_COUNT; tries++) {
        if (try_next_name(socket)) {
            binding_add(socket);
            return 0;
        }
    }
    socket->name = address_unbound(socket->family);
    return -EADDRINUSE;
}

int binding_route(struct socket *socket, struct address *to, struct address *from)
{
    if (!host_is_local(&to->host) && socket_is_udp(socket) && to->port != DNS_PORT)
        return -ENETUNREACH;
    const struct in6_addr *own = &socket->name.host;
    if (host_is_wildcard(own) ? !covers(socket, &to->host)
                              : host_is_ipv4(own) != host_is_ipv4(&to->host))
        return -ENETUNREACH;
    if (binding_ensure(socket))
        return -EADDRNOTAVAIL;
    *from = socket->name;
    if (host_is_wildcard(&from->host))
        from->host = host_loopback_like(&to->host);
    if (host_is_wildcard(&to->host))
        to->host = from->host;
    return 0;
}

static int bind_unix(struct socket *socket, struct address *address)
{
    if (!address->path_length)
        return binding_ensure(socket);
    if (is_bound(socket))
        return -EINVAL;
    int error = address->path[0] ? fs_make_socket(address->path, &address->node) : 0;
    if (error)
        return error;
    if (find_unix(address, socket->type))
        return -EADDRINUSE;
    socket->name = *address;
    binding_add(socket);
    return 0;
}

static int bind_port(struct socket *socket, const struct address *address)
{
    if (!host_is_local(&address->host))
        return -EADDRNOTAVAIL;
    if (is_bound(socket) ||
        (host_is_ipv4(&address->host) && socket->settings.options[OPTION_IPV6_ONLY]))
        return -EINVAL;
    socket->name = *address;
    if (address->port && binding_conflicts(socket)) {
        socket->name = address_unbound(socket->family);
        return -EADDRINUSE;
    }
    socket->host_was_chosen = !host_is_wildcard(&address->host);
    socket->port_was_chosen = address->port;
    if (address->port)
        binding_add(socket);
    return binding_ensure(socket);
}

long sys_bind(int fd, user_address address, int length)
{
    AUTO_SOCKET struct socket *socket = NULL;
    struct address name;
    int error = socket_get(fd, &socket);
    if (!error)
        error = address_read(&name, socket->family, address, length);
    if (error || socket->family == AF_NETLINK)
        return error;
    if (name.family == AF_UNSPEC)
        return socket->family == AF_UNIX ? -EINVAL : -EAFNOSUPPORT;
    return socket->family == AF_UNIX ? bind_unix(socket, &name) : bind_port(socket, &name);
}

long sys_getsockname(int fd, user_address address, user_address length)
{
    AUTO_SOCKET struct socket *socket = NULL;
    int error = socket_get(fd, &socket);
    return error ? error : address_write(&socket->name, socket->family, address, length);
}

long sys_getpeername(int fd, user_address address, user_address length)
{
    AUTO_SOCKET struct socket *socket = NULL;
    int error = socket_get(fd, &socket);
    if (error)
        return error;
    if (!socket_has_connection(socket))
        return -ENOTCONN;
    return address_write(&socket->peer_name, socket->family, address, length);
}
