#include "guest/linux/net/attempt.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/time.h>

#include <linux/filter.h>

#include "guest/linux/host.h"
#include "guest/linux/net/connect.h"
#include "guest/linux/net/names.h"
#include "guest/linux/net/outside.h"
#include "guest/linux/net/relay.h"
#include "support/clock.h"

#define HTTP_PORT 80
#define TCP_FLAGS_AT 13
#define MOST_SYN_RETRIES 127
/* A socket that is closed without a look at its error leaves its failure here. */
#define MAX_FAILURES 1024

struct attempt {
    uint64_t cookie; /* the socket's */
    int error;       /* 0 while it waits */
    /* The socket is found again through this, since a copy would keep it open after its close. */
    struct trapped_call call;
    bool call_waits;
    struct timer timeout;
    struct sockaddr_in6 from;
    int peer;
    struct watch host;
    enum relay_kind kind;
    struct attempt *next;
};

static struct attempt *attempts; /* the newest first */

static uint64_t cookie_of(int socket)
{
    uint64_t cookie = 0;
    getsockopt(socket, SOL_SOCKET, SO_COOKIE, &cookie, &(socklen_t){sizeof cookie});
    return cookie;
}

bool socket_is_in_state(int socket, uint8_t state)
{
    struct tcp_info info;
    return getsockopt(socket, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info}) == 0 &&
           info.tcpi_state == state;
}

static void set_option(int socket, int level, int name, int value)
{
    setsockopt(socket, level, name, &value, sizeof value);
}

static void ignore_resets(int socket)
{
    static struct sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_B | BPF_ABS, TCP_FLAGS_AT),
        BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, TH_RST, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, 0),
        BPF_STMT(BPF_RET | BPF_K, UINT32_MAX),
    };
    struct sock_fprog program = {COUNT_OF(filter), filter};
    setsockopt(socket, SOL_SOCKET, SO_ATTACH_FILTER, &program, sizeof program);
}

static void heed_resets(int socket)
{
    set_option(socket, SOL_SOCKET, SO_DETACH_FILTER, 0);
}

static void stop_waiting(struct attempt *attempt)
{
    loop_disarm(&loop, &attempt->timeout);
    watch_close(&attempt->host);
    fd_release(&attempt->peer);
}

static void destroy(struct attempt *attempt)
{
    struct attempt **link = &attempts;
    while (*link != attempt)
        link = &(*link)->next;
    *link = attempt->next;
    stop_waiting(attempt);
    free(attempt);
}

static size_t count_attempts(bool failed)
{
    size_t count = 0;
    for (const struct attempt *attempt = attempts; attempt; attempt = attempt->next)
        count += (attempt->error != 0) == failed;
    return count;
}

size_t attempts_waiting(void)
{
    return count_attempts(false);
}

size_t attempts_failed(void)
{
    return count_attempts(true);
}

struct attempt *attempt_find(int socket)
{
    uint64_t cookie = cookie_of(socket);
    struct attempt *attempt = attempts;
    while (attempt && attempt->cookie != cookie)
        attempt = attempt->next;
    if (!attempt || attempt->error || socket_is_in_state(socket, TCP_SYN_SENT))
        return attempt;
    /* The agent has given up, with shutdown. */
    heed_resets(socket);
    destroy(attempt);
    return NULL;
}

int attempt_take_error(struct attempt *attempt, int socket)
{
    int error = attempt->error;
    if (error) {
        untrapped_clear_error(socket);
        destroy(attempt);
    }
    return error;
}

static void forget_oldest_failure(void)
{
    struct attempt *oldest = NULL;
    for (struct attempt *attempt = attempts; attempt; attempt = attempt->next)
        oldest = attempt->error ? attempt : oldest;
    if (oldest)
        destroy(oldest);
}

/* The socket wakes its pollers with ECONNRESET, for which they are then given `error`. */
static void fail_with(struct attempt *attempt, int socket, int error)
{
    if (attempts_failed() == MAX_FAILURES)
        forget_oldest_failure();
    stop_waiting(attempt);
    attempt->error = error;
    shutdown(socket, SHUT_RDWR);
    heed_resets(socket);
    if (!attempt->call_waits)
        return;
    untrapped_clear_error(socket);
    if (call_return(&attempt->call, error))
        destroy(attempt);
}

static void on_reply(struct watch *watch, uint32_t events)
{
    (void)events;
    struct attempt *attempt = CONTAINER_OF(watch, struct attempt, host);
    AUTO_FD int socket = call_open_socket(&attempt->call);
    if (cookie_of(socket) != attempt->cookie)
        fd_release(&socket);

    int error = host_reply(watch->fd);
    if (!error && untrapped_connect(attempt->peer, &attempt->from, sizeof attempt->from) < 0)
        error = errno == EINPROGRESS ? 0 : errno;
    if (error) {
        fail_with(attempt, socket, error);
        return;
    }
    heed_resets(socket);
    loop_unwatch(&loop, watch);
    relay_start(fd_take(&attempt->peer), fd_take(&watch->fd), attempt->kind);
    /* The kernel's own connect finds the socket connecting, and waits for the rest. */
    if (attempt->call_waits)
        call_continue(&attempt->call);
    destroy(attempt);
}

static void on_timeout(struct timer *timer)
{
    struct attempt *attempt = CONTAINER_OF(timer, struct attempt, timeout);
    attempt->call_waits = false;
    call_return(&attempt->call, EINPROGRESS);
}

static bool blocks(int socket)
{
    return !(fcntl(socket, F_GETFL) & O_NONBLOCK);
}

static void hold_call(struct attempt *attempt, const struct trapped_call *call, int socket)
{
    /* Only one thread's call is held. An earlier one can wait in the kernel. */
    if (attempt->call_waits)
        call_continue(&attempt->call);
    attempt->call = *call;
    attempt->call_waits = true;
    struct timeval limit = {0};
    getsockopt(socket, SOL_SOCKET, SO_SNDTIMEO, &limit, &(socklen_t){sizeof limit});
    uint64_t patience = (uint64_t)limit.tv_sec * SECOND + (uint64_t)limit.tv_usec * 1000;
    if (patience)
        loop_arm(&loop, &attempt->timeout, clock_monotonic() + patience);
}

void attempt_join(struct attempt *attempt, const struct trapped_call *call, int socket)
{
    int error = attempt_take_error(attempt, socket);
    if (error || !blocks(socket))
        call_return(call, error ?: EALREADY);
    else
        hold_call(attempt, call, socket);
}

static bool is_service(const char *name)
{
    return strlen(name) > strlen(CHANNEL_DOMAIN) &&
           span_ends_with(span_of_string(name), CHANNEL_DOMAIN);
}

static char *endpoint_of(const struct sockaddr_in6 *to, const char *name)
{
    const struct in6_addr *host = &to->sin6_addr;
    unsigned port = ntohs(to->sin6_port);
    char text[INET6_ADDRSTRLEN];
    if (!name && IN6_IS_ADDR_V4MAPPED(host))
        name = inet_ntop(AF_INET, &host->s6_addr32[3], text, sizeof text);
    return name ? string_format("%s:%u", name, port)
                : string_format("[%s]:%u", inet_ntop(AF_INET6, host, text, sizeof text), port);
}

static int ask_host(struct attempt *attempt, const struct sockaddr_in6 *to)
{
    const char *name = names_find(&to->sin6_addr);
    bool is_http = name && ntohs(to->sin6_port) == HTTP_PORT && is_service(name);
    AUTO_FREE char *body = is_http ? string_copy(name) : endpoint_of(to, name);
    attempt->kind = is_http ? RELAY_HTTP : RELAY_TUNNEL;
    attempt->host.fd = host_request(is_http ? CHANNEL_HTTP : CHANNEL_CONNECT, span_of_string(body));
    watch_for(&attempt->host, EPOLLIN);
    return attempt->host.fd < 0 ? EMFILE : 0;
}

/* Makes the call's connect on its behalf, without waiting. */
static int begin_connect(int socket, struct span name, struct sockaddr_in6 *from)
{
    /* An approval may take longer than TCP's two minutes. */
    set_option(socket, IPPROTO_TCP, TCP_SYNCNT, MOST_SYN_RETRIES);
    /* A reset then follows the FIN of a close, by which the relay knows it from a half-close. */
    set_option(socket, IPPROTO_TCP, TCP_LINGER2, -1);
    ignore_resets(socket);
    int was_nonblocking = !blocks(socket);
    ioctl(socket, FIONBIO, &(int){true});
    int error = errno_of(untrapped_connect(socket, name.data, (socklen_t)name.length));
    ioctl(socket, FIONBIO, &was_nonblocking);
    if (error != EINPROGRESS) {
        heed_resets(socket);
        return error;
    }
    struct sockaddr_storage own = {0};
    getsockname(socket, (struct sockaddr *)&own, &(socklen_t){sizeof own});
    address_from(&own, sizeof own, from);
    return error;
}

void attempt_start(const struct trapped_call *call, int socket, struct span name, int peer)
{
    AUTO_FD int own = peer;
    struct sockaddr_in6 from;
    int error = begin_connect(socket, name, &from);
    if (error != EINPROGRESS) {
        call_return(call, error);
        return;
    }
    struct sockaddr_in6 to = {0};
    getsockname(own, (struct sockaddr *)&to, &(socklen_t){sizeof to});
    bool has_room = connect_has_room();
    struct attempt *attempt = memory_new(1, sizeof *attempt);
    *attempt = (struct attempt){
        .cookie = cookie_of(socket),
        .call = *call,
        .timeout.expired = on_timeout,
        .from = from,
        .peer = fd_take(&own),
        .host = {.fd = -1, .ready = on_reply},
        .next = attempts,
    };
    attempts = attempt;
    if (blocks(socket))
        hold_call(attempt, call, socket);
    else
        call_return(call, EINPROGRESS);
    error = has_room ? ask_host(attempt, &to) : EMFILE;
    if (error)
        fail_with(attempt, socket, error);
}
