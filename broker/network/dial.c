#include "broker/network/dial.h"

#include <errno.h>
#include <netinet/tcp.h>

#include "support/clock.h"

#define TIME_LIMIT (30 * SECOND)
#define SHORT_TIME_LIMIT (4 * SECOND)
#define STATUS_CLASS(status) ((status) / 100)

static void close_socket(struct dial *dial)
{
    loop_unwatch(dial->loop, &dial->socket);
    fd_release(&dial->socket.fd);
}

static void finish(struct dial *dial, int code, const char *failure)
{
    loop_disarm(dial->loop, &dial->timer);
    loop_unwatch(dial->loop, &dial->socket);
    dial->code = code;
    dial->failure = failure;
    dial->done(dial);
}

static int connect_to(int socket, const struct ip_address *ip, uint16_t port)
{
    struct sockaddr_in ipv4 = {.sin_family = AF_INET, .sin_port = htons(port)};
    struct sockaddr_in6 ipv6 = {.sin6_family = AF_INET6, .sin6_port = htons(port)};
    memcpy(&ipv4.sin_addr, ip->bytes, sizeof ipv4.sin_addr);
    memcpy(&ipv6.sin6_addr, ip->bytes, sizeof ipv6.sin6_addr);
    return ip->family == AF_INET ? connect(socket, (struct sockaddr *)&ipv4, sizeof ipv4)
                                 : connect(socket, (struct sockaddr *)&ipv6, sizeof ipv6);
}

/* Returns 0 or an errno, as do the other steps. */
static int begin_connecting(struct dial *dial, const struct ip_address *ip)
{
    const struct route *route = dial->route;
    uint16_t port = route->proxy ? route->proxy->endpoint.port : route->endpoint.port;
    int fd = dial->socket.fd = socket(ip->family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    /* The agent has chosen where its writes end; waiting for more would only add delay. */
    if (fd < 0 || setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)) < 0 ||
        (connect_to(fd, ip, port) < 0 && errno != EINPROGRESS))
        return errno;
    struct error error;
    if (!loop_watch(dial->loop, &dial->socket, EPOLLOUT, &error))
        return error.system_code;
    bool is_last = dial->is_last_chance && dial->tried == dial->addresses.count;
    loop_arm(dial->loop, &dial->timer,
             clock_monotonic() + (is_last ? TIME_LIMIT : SHORT_TIME_LIMIT));
    return 0;
}

/* `code` is why the last address failed. */
static void try_next_address(struct dial *dial, int code)
{
    while (dial->tried < dial->addresses.count) {
        close_socket(dial);
        code = begin_connecting(dial, &dial->addresses.items[dial->tried++]);
        if (code == 0)
            return;
    }
    if (dial->route->proxy)
        finish(dial, ENETUNREACH, "proxy_unreachable");
    else
        finish(dial, code, strerrorname_np(code));
}

/* The request is far smaller than a new socket's buffer, so it goes in one piece. */
static void ask_proxy(struct dial *dial)
{
    const struct route *route = dial->route;
    struct endpoint target =
        route->ip.family ? endpoint_of_address(&route->ip, route->endpoint.port) : route->endpoint;
    AUTO_BUFFER struct buffer request = {0};
    proxy_put_request(&request, route->proxy, &target);
    struct error ignored;
    if (send(dial->socket.fd, request.data, request.length, MSG_NOSIGNAL) !=
            (ssize_t)request.length ||
        !loop_watch(dial->loop, &dial->socket, EPOLLIN, &ignored)) {
        try_next_address(dial, EIO);
        return;
    }
    dial->is_connected = true;
    loop_arm(dial->loop, &dial->timer, clock_monotonic() + TIME_LIMIT);
}

static void hear_proxy(struct dial *dial)
{
    size_t room = PROXY_MAX_REPLY - dial->bytes.length;
    ssize_t count = recv(dial->socket.fd, buffer_reserve(&dial->bytes, room), room, 0);
    if (count < 0 && errno == EAGAIN)
        return;
    struct proxy_reply reply = {.form = PROXY_REPLY_MALFORMED};
    if (count > 0) {
        buffer_commit(&dial->bytes, (size_t)count);
        reply = proxy_read_reply(buffer_span(&dial->bytes));
    }
    dial->proxy_status = reply.status;
    if (reply.form == PROXY_REPLY_MALFORMED) {
        finish(dial, ENETUNREACH, "proxy_malformed");
    } else if (reply.form == PROXY_REPLY_WHOLE && STATUS_CLASS(reply.status) != 2) {
        finish(dial, ECONNREFUSED, "proxy_refused");
    } else if (reply.form == PROXY_REPLY_WHOLE) {
        buffer_drop_front(&dial->bytes, reply.length);
        finish(dial, 0, NULL);
    }
}

static void socket_ready(struct watch *watch, uint32_t events)
{
    (void)events;
    struct dial *dial = CONTAINER_OF(watch, struct dial, socket);
    if (dial->is_connected) {
        hear_proxy(dial);
        return;
    }
    int code;
    if (getsockopt(watch->fd, SOL_SOCKET, SO_ERROR, &code, &(socklen_t){sizeof code}) < 0)
        code = errno;
    if (code != 0)
        try_next_address(dial, code);
    else if (dial->route->proxy)
        ask_proxy(dial);
    else
        finish(dial, 0, NULL);
}

/* The first attempt begins here too, so that not even its failure is reported within dial_start. */
static void timer_expired(struct timer *timer)
{
    struct dial *dial = CONTAINER_OF(timer, struct dial, timer);
    if (dial->is_connected)
        finish(dial, ETIMEDOUT, "proxy_timeout");
    else
        try_next_address(dial, ETIMEDOUT);
}

static void proxy_found(struct lookup *lookup)
{
    struct dial *dial = CONTAINER_OF(lookup, struct dial, proxy_lookup);
    dial->addresses = lookup->found;
    try_next_address(dial, EHOSTUNREACH);
}

void dial_start(struct dial *dial, struct loop *loop, const struct route *route,
                bool is_last_chance, void (*done)(struct dial *dial))
{
    const struct proxy *proxy = route->proxy;
    *dial = (struct dial){
        .socket = {.fd = -1, .ready = socket_ready},
        .loop = loop,
        .route = route,
        .done = done,
        .timer.expired = timer_expired,
        .addresses = {{proxy ? proxy->endpoint.literal : route->ip}, 1},
        .is_last_chance = is_last_chance,
    };
    if (proxy && !proxy->endpoint.literal.family)
        lookup_start(&dial->proxy_lookup, loop, proxy->endpoint.host, proxy_found);
    else
        loop_arm(loop, &dial->timer, 0);
}

void dial_release(struct dial *dial)
{
    if (!dial->loop)
        return;
    lookup_cancel(&dial->proxy_lookup);
    loop_disarm(dial->loop, &dial->timer);
    close_socket(dial);
    buffer_release(&dial->bytes);
    *dial = (struct dial){0};
}
