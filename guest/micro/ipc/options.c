/* Socket options. Most tune a network that is not there, and are only remembered. */
#include <netinet/tcp.h>

#include "guest/micro/ipc/calls.h"
#include "guest/micro/ipc/socket.h"
#include "guest/micro/process/time.h"

/* Linux's figures. It doubles the size that is asked for, and lets TCP's grow by itself. */
#define DEFAULT_BUFFER 212992
#define DEFAULT_TCP_SEND_BUFFER 2626560
#define MIN_SEND_BUFFER 4608
#define MIN_RECEIVE_BUFFER 2304

/* An option whose value is an int. */
struct option {
    int level;
    int name;
    bool is_flag;
    int initial;
};

static const struct option options[] = {
    [OPTION_REUSE_ADDRESS] = {SOL_SOCKET, SO_REUSEADDR, true, 0},
    [OPTION_REUSE_PORT] = {SOL_SOCKET, SO_REUSEPORT, true, 0},
    [OPTION_SEND_BUFFER] = {SOL_SOCKET, SO_SNDBUF, false, DEFAULT_BUFFER},
    [OPTION_RECEIVE_BUFFER] = {SOL_SOCKET, SO_RCVBUF, false, DEFAULT_BUFFER},
    [OPTION_URGENT_IN_LINE] = {SOL_SOCKET, SO_OOBINLINE, true, 0},
    [OPTION_IPV6_ONLY] = {SOL_IPV6, IPV6_V6ONLY, true, 0},
    [OPTION_INERT] = {SOL_SOCKET, SO_KEEPALIVE, true, 0},
    {SOL_SOCKET, SO_BROADCAST, true, 0},
    {SOL_SOCKET, SO_DEBUG, true, 0},
    {SOL_SOCKET, SO_DONTROUTE, true, 0},
    {SOL_SOCKET, SO_PRIORITY, false, 0},
    {SOL_SOCKET, SO_MARK, false, 0},
    {SOL_IP, IP_TOS, false, 0},
    {SOL_IP, IP_TTL, false, 64},
    {SOL_IP, IP_RECVERR, true, 0},
    {SOL_IP, IP_MTU_DISCOVER, false, IP_PMTUDISC_WANT},
    {SOL_IP, IP_BIND_ADDRESS_NO_PORT, true, 0},
    {SOL_IP, IP_MULTICAST_TTL, false, 1},
    {SOL_IP, IP_MULTICAST_LOOP, true, 1},
    {SOL_IPV6, IPV6_TCLASS, false, 0},
    {SOL_IPV6, IPV6_UNICAST_HOPS, false, 64},
    {SOL_IPV6, IPV6_RECVERR, true, 0},
    {SOL_IPV6, IPV6_MULTICAST_HOPS, false, 1},
    {SOL_IPV6, IPV6_MULTICAST_LOOP, true, 1},
    {SOL_TCP, TCP_NODELAY, true, 0},
    {SOL_TCP, TCP_CORK, true, 0},
    {SOL_TCP, TCP_QUICKACK, true, 1},
    {SOL_TCP, TCP_MAXSEG, false, 536},
    {SOL_TCP, TCP_KEEPIDLE, false, 7200},
    {SOL_TCP, TCP_KEEPINTVL, false, 75},
    {SOL_TCP, TCP_KEEPCNT, false, 9},
    {SOL_TCP, TCP_DEFER_ACCEPT, false, 0},
    {SOL_TCP, TCP_FASTOPEN, false, 0},
    {SOL_TCP, TCP_USER_TIMEOUT, false, 0},
    {SOL_TCP, TCP_NOTSENT_LOWAT, false, 0},
};
_Static_assert(COUNT_OF(options) == OPTION_COUNT, "each option has one place in the settings");

union value {
    int number;
    struct linger linger;
    struct timeval timeout;
    struct ucred credentials;
};

struct socket_settings socket_default_settings(const struct socket *socket)
{
    struct socket_settings settings = {0};
    for (size_t i = 0; i < OPTION_COUNT; i++)
        settings.options[i] = options[i].initial;
    if (socket_is_tcp(socket))
        settings.options[OPTION_SEND_BUFFER] = DEFAULT_TCP_SEND_BUFFER;
    return settings;
}

/* Its index, or an error. */
static int find_option(const struct socket *socket, int level, int name)
{
    if (level != SOL_SOCKET && socket->family == AF_UNIX)
        return -EOPNOTSUPP;
    if ((level == SOL_TCP && !socket_is_tcp(socket)) ||
        (level == SOL_IPV6 && socket->family != AF_INET6))
        return -ENOPROTOOPT;
    for (int i = 0; i < OPTION_COUNT; i++) {
        if (options[i].level == level && options[i].name == name)
            return i;
    }
    return -ENOPROTOOPT;
}

static uint64_t *timeout_named(struct socket *socket, int name)
{
    return name == SO_SNDTIMEO ? &socket->settings.send_timeout : &socket->settings.receive_timeout;
}

static int give_number(union value *value, int number)
{
    value->number = number;
    return sizeof number;
}

/* The size of the value, or an error. */
static int get_option(struct socket *socket, int level, int name, union value *value)
{
    switch (level == SOL_SOCKET ? name : 0) {
    case SO_ERROR:
        return give_number(value, -socket_take_error(socket));
    case SO_TYPE:
        return give_number(value, socket->type);
    case SO_DOMAIN:
        return give_number(value, socket->family);
    case SO_PROTOCOL:
        if (!socket_is_ip(socket))
            return give_number(value, 0);
        return give_number(value, socket_is_tcp(socket) ? IPPROTO_TCP : IPPROTO_UDP);
    case SO_ACCEPTCONN:
        return give_number(value, socket->state == SOCKET_LISTENING);
    case SO_LINGER:
        value->linger = socket->settings.linger;
        return sizeof value->linger;
    case SO_SNDTIMEO:
    case SO_RCVTIMEO:
        value->timeout = time_to_timeval(*timeout_named(socket, name));
        return sizeof value->timeout;
    case SO_PEERCRED:
        value->credentials = socket->family == AF_UNIX && socket->peer_id
                                 ? (struct ucred){.pid = socket->peer_id}
                                 : (struct ucred){.uid = (uid_t)-1, .gid = (gid_t)-1};
        return sizeof value->credentials;
    default:
        break;
    }
    int index = find_option(socket, level, name);
    return index < 0 ? index : give_number(value, socket->settings.options[index]);
}

long sys_getsockopt(int fd, int level, int name, user_address value, user_address length)
{
    AUTO_SOCKET struct socket *socket = NULL;
    int room;
    int error = socket_get(fd, &socket);
    if (!error)
        error = user_read(&room, length, sizeof room);
    if (error)
        return error;
    union value found;
    int size = room < 0 ? -EINVAL : get_option(socket, level, name, &found);
    if (size < 0)
        return size;
    size = size < room ? size : room;
    error = user_write(value, &found, (size_t)size);
    return error ? error : user_write(length, &size, sizeof size);
}

static int set_timeout(uint64_t *timeout, struct timeval span)
{
    if ((uint64_t)span.tv_usec >= SECOND / MICROSECOND)
        return -EDOM;
    /* A negative one is over at once. */
    *timeout = span.tv_sec < 0 ? 1 : time_from_timeval(span);
    return 0;
}

static int set_number(struct socket *socket, int index, int number)
{
    if (index == OPTION_IPV6_ONLY && socket->name.port)
        return -EINVAL;
    if (index == OPTION_SEND_BUFFER || index == OPTION_RECEIVE_BUFFER) {
        size_t least = index == OPTION_SEND_BUFFER ? MIN_SEND_BUFFER : MIN_RECEIVE_BUFFER;
        number = (int)max_of(least, 2 * min_of((unsigned)number, DEFAULT_BUFFER));
        wait_queue_wake(socket->file.changes, POLLOUT);
    }
    socket->settings.options[index] = options[index].is_flag ? number != 0 : number;
    return 0;
}

long sys_setsockopt(int fd, int level, int name, user_address value, int length)
{
    AUTO_SOCKET struct socket *socket = NULL;
    union value given = {0};
    size_t size = (size_t)length;
    int error = socket_get(fd, &socket);
    if (!error)
        error = length < 0 ? -EINVAL : user_read(&given, value, min_of(size, sizeof given));
    if (error)
        return error;

    if (level == SOL_SOCKET && (name == SO_SNDTIMEO || name == SO_RCVTIMEO))
        return size < sizeof given.timeout
                   ? -EINVAL
                   : set_timeout(timeout_named(socket, name), given.timeout);
    if (level == SOL_SOCKET && name == SO_LINGER) {
        if (size < sizeof given.linger)
            return -EINVAL;
        socket->settings.linger = (struct linger){given.linger.l_onoff != 0, given.linger.l_linger};
        return 0;
    }
    int index = find_option(socket, level, name);
    if (index < 0)
        return index;
    /* IP's own options may be given as one byte. */
    if (size < (level == SOL_IP ? 1 : sizeof given.number))
        return -EINVAL;
    return set_number(socket, index, given.number);
}
