/* TCP and UDP. On Linux this runs in a network namespace that has only its loopback interface. */
#include <arpa/inet.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netinet/tcp.h>
#include <sys/epoll.h>

#include "tests/guest/programs/ipc.h"

#define PORT 7001

struct endpoint {
    union {
        struct sockaddr any;
        struct sockaddr_in ipv4;
        struct sockaddr_in6 ipv6;
    };
    socklen_t length;
};

static struct endpoint endpoint(const char *host, int port)
{
    struct endpoint result = {.ipv4 = {.sin_family = AF_INET, .sin_port = htons(port)},
                              .length = sizeof result.ipv4};
    if (inet_pton(AF_INET, host, &result.ipv4.sin_addr) != 1) {
        result = (struct endpoint){.ipv6 = {.sin6_family = AF_INET6, .sin6_port = htons(port)},
                                   .length = sizeof result.ipv6};
        inet_pton(AF_INET6, host, &result.ipv6.sin6_addr);
    }
    return result;
}

static int bind_to(int fd, const char *host, int port)
{
    struct endpoint to = endpoint(host, port);
    return bind(fd, &to.any, to.length);
}

static int connect_to(int fd, const char *host, int port)
{
    struct endpoint to = endpoint(host, port);
    return connect(fd, &to.any, to.length);
}

static long send_to(int fd, size_t length, const char *host, int port)
{
    struct endpoint to = endpoint(host, port);
    return sendto(fd, bytes, length, 0, &to.any, to.length);
}

/* Prints the socket's host, and returns its port. */
static int show_name(int fd, int of_peer)
{
    struct endpoint name = {.length = sizeof name.ipv6};
    char text[INET6_ADDRSTRLEN];
    if ((of_peer ? getpeername(fd, &name.any, &name.length)
                 : getsockname(fd, &name.any, &name.length)) < 0)
        return -1;
    int family = name.any.sa_family;
    section(inet_ntop(family,
                      family == AF_INET ? (void *)&name.ipv4.sin_addr : &name.ipv6.sin6_addr, text,
                      sizeof text));
    return ntohs(name.ipv4.sin_port);
}

static int listener_at(const char *host, int port)
{
    int fd = socket(endpoint(host, port).any.sa_family, SOCK_STREAM, 0);
    SHOW(set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1) + bind_to(fd, host, port) + listen(fd, 5));
    return fd;
}

static void connected_pair(int fds[2])
{
    int listener = listener_at("127.0.0.1", PORT);
    fds[0] = socket(AF_INET, SOCK_STREAM, 0);
    SHOW(connect_to(fds[0], "127.0.0.1", PORT));
    fds[1] = accept(listener, NULL, NULL);
    close(listener);
}

static void unconnected(void)
{
    section("before a connection");
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0);
    SHOW(socket(AF_INET, SOCK_STREAM, IPPROTO_UDP));
    SHOW(socketpair(AF_INET, SOCK_STREAM, 0, (int[2]){0}));
    SHOW(listen(STDOUT_FILENO, 1));
    SHOW(if_nametoindex("lo"));
    SHOW(events(fd));
    SHOW(show_name(fd, 0));
    SHOW(show_name(fd, 1));
    SHOW(recv(fd, bytes, 1, 0));
    SHOW(send(fd, bytes, 1, 0));
    SHOW(took_sigpipe());
    SHOW(bind_to(fd, "192.0.2.1", 0));
    SHOW(bind_to(fd, "::1", 0));
    SHOW(connect_to(fd, "127.0.0.1", PORT));
    SHOW(events_after(fd, POLLOUT));
    SHOW(option(fd, SOL_SOCKET, SO_ERROR));
    SHOW(option(fd, SOL_SOCKET, SO_ERROR));
    SHOW(connect_to(fd, "127.0.0.1", PORT));

    int listener = listener_at("0.0.0.0", PORT);
    SHOW(connect_to(fd, "127.0.0.2", PORT));
    SHOW(events_after(fd, POLLOUT));
    SHOW(connect_to(fd, "127.0.0.2", PORT));
    SHOW(connect_to(fd, "127.0.0.2", PORT));
    SHOW(show_name(fd, 0) > PORT);
    SHOW(show_name(fd, 1));
    SHOW(events_after(listener, POLLIN));
    SHOW(shutdown(listener, SHUT_RD));
    SHOW(accept(listener, NULL, NULL));
    SHOW(events_after(fd, POLLIN));
    SHOW(recv(fd, bytes, 1, 0));
    close_both((int[]){fd, listener});
}

static void options(void)
{
    section("options and ports");
    int listener = listener_at("127.0.0.1", PORT);
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    SHOW(option(listener, SOL_SOCKET, SO_ACCEPTCONN));
    SHOW(option(fd, SOL_SOCKET, SO_TYPE));
    SHOW(option(fd, SOL_SOCKET, SO_PROTOCOL));
    SHOW(set_option(fd, IPPROTO_TCP, TCP_NODELAY, 5) + option(fd, IPPROTO_TCP, TCP_NODELAY));
    SHOW(set_option(fd, IPPROTO_TCP, TCP_KEEPIDLE, 9) + option(fd, IPPROTO_TCP, TCP_KEEPIDLE));
    SHOW(set_option(fd, SOL_SOCKET, SO_RCVBUF, 1) + option(fd, SOL_SOCKET, SO_RCVBUF));
    SHOW(set_option(fd, SOL_SOCKET, 9999, 1));
    SHOW(set_option(fd, SOL_SOCKET, SO_LINGER, 1));
    SHOW(bind_to(fd, "0.0.0.0", PORT));
    SHOW(set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1));
    SHOW(bind_to(fd, "127.0.0.1", PORT));
    SHOW(bind_to(fd, "127.0.0.2", PORT));
    SHOW(bind_to(fd, "127.0.0.3", PORT));
    close_both((int[]){fd, listener});
}

static void endings(void)
{
    section("a half close");
    int fds[2];
    connected_pair(fds);
    SHOW(write(fds[0], "abcde", 5) + shutdown(fds[0], SHUT_WR));
    SHOW(events_after(fds[1], POLLRDHUP));
    SHOW(recv(fds[1], bytes, 2, MSG_TRUNC));
    SHOW(recv(fds[1], bytes, 9, MSG_WAITALL));
    SHOW(write(fds[1], "back", 4));
    close(fds[1]);
    SHOW(events_after(fds[0], POLLRDHUP));
    SHOW(drain(fds[0]));
    SHOW(shutdown(fds[0], SHUT_RD));
    close(fds[0]);

    section("writing after the peer has closed");
    connected_pair(fds);
    close(fds[1]);
    SHOW(events_after(fds[0], POLLRDHUP));
    SHOW(write(fds[0], "x", 1));
    SHOW(events_after(fds[0], POLLERR));
    SHOW(read(fds[0], bytes, 1));
    SHOW(write(fds[0], "x", 1));
    SHOW(took_sigpipe());
    close(fds[0]);

    section("closing with bytes unread");
    connected_pair(fds);
    SHOW(write(fds[0], "x", 1));
    SHOW(events_after(fds[1], POLLIN));
    close(fds[1]);
    SHOW(events_after(fds[0], POLLERR));
    SHOW(show_name(fds[0], 1));
    SHOW(read(fds[0], bytes, 1));
    SHOW(read(fds[0], bytes, 1));
    close(fds[0]);

    section("closing with no lingering");
    connected_pair(fds);
    SHOW(setsockopt(fds[1], SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger)));
    close(fds[1]);
    SHOW(events_after(fds[0], POLLERR));
    SHOW(write(fds[0], "x", 1));
    SHOW(took_sigpipe());
    close(fds[0]);
}

static void flow(void)
{
    section("a full connection, as an edge-triggered poller sees it");
    int fds[2];
    int epoll = epoll_create1(0);
    struct epoll_event event = {.events = EPOLLOUT | EPOLLET};
    connected_pair(fds);
    SHOW(fcntl(fds[0], F_SETFL, O_NONBLOCK) + epoll_ctl(epoll, EPOLL_CTL_ADD, fds[0], &event));
    SHOW(epoll_wait(epoll, &event, 1, 0));
    long left = fill(fds[0]);
    for (long count = 1; left > 0 && count > 0; left -= count)
        count = read(fds[1], bytes, sizeof bytes);
    SHOW(left);
    SHOW(epoll_wait(epoll, &event, 1, PATIENCE_MS));
    SHOW(fcntl(fds[0], F_SETFL, 0));
    SHOW(carry_bulk(fds[1], fds[0]));
    close(epoll);
}

static void both_versions(void)
{
    section("IPv4 into an IPv6 listener");
    int listener = listener_at("::", PORT + 1);
    int fds[] = {socket(AF_INET, SOCK_STREAM, 0), socket(AF_INET6, SOCK_STREAM, 0)};
    SHOW(bind_to(fds[0], "0.0.0.0", PORT + 1));
    for (int i = 0; i < 2; i++) {
        SHOW(connect_to(fds[i], i ? "::1" : "127.0.0.1", PORT + 1));
        int accepted = accept(listener, NULL, NULL);
        SHOW(show_name(accepted, 1) == show_name(fds[i], 0));
        close_both((int[]){fds[i], accepted});
    }
    close(listener);

    listener = socket(AF_INET6, SOCK_STREAM, 0);
    int client = socket(AF_INET, SOCK_STREAM, 0);
    SHOW(set_option(listener, IPPROTO_IPV6, IPV6_V6ONLY, 1) + bind_to(listener, "::", PORT + 2));
    SHOW(connect_to(listener, "::ffff:127.0.0.1", PORT + 2));
    SHOW(listen(listener, 1));
    SHOW(connect_to(client, "127.0.0.1", PORT + 2));
    close_both((int[]){client, listener});
}

static void datagrams(void)
{
    section("UDP");
    int fds[] = {socket(AF_INET, SOCK_DGRAM, 0), socket(AF_INET, SOCK_DGRAM, 0)};
    struct endpoint from = {.length = sizeof from.ipv6};
    SHOW(send(fds[0], bytes, 1, 0));
    SHOW(send_to(fds[0], 1, "127.0.0.1", PORT));
    SHOW(bind_to(fds[1], "127.0.0.1", PORT));
    SHOW(send_to(fds[0], 65508, "127.0.0.1", PORT));
    SHOW(send_to(fds[0], 65507, "127.0.0.1", PORT));
    SHOW(recvfrom(fds[1], bytes, 9, MSG_TRUNC, &from.any, &from.length));
    SHOW(ntohs(from.ipv4.sin_port) == show_name(fds[0], 0));
    SHOW(recv(fds[1], bytes, 9, MSG_DONTWAIT));

    SHOW(connect_to(fds[0], "127.0.0.1", PORT));
    struct iovec piece = {bytes, 3};
    struct mmsghdr batch[3] = {0};
    for (int i = 0; i < 3; i++)
        batch[i].msg_hdr = (struct msghdr){.msg_iov = &piece, .msg_iovlen = 1};
    SHOW(sendmmsg(fds[0], batch, 2, 0));
    SHOW(recvmmsg(fds[1], batch, 1, 0, NULL) + recvmmsg(fds[1], batch, 3, MSG_WAITFORONE, NULL));
    SHOW(batch[0].msg_len);
    close(fds[1]);
    SHOW(send(fds[0], bytes, 1, 0));
    SHOW(events_after(fds[0], POLLIN));
    SHOW(recv(fds[0], bytes, 1, 0));
    SHOW(show_name(fds[0], 0) > 0);
    SHOW(connect(fds[0], &(struct sockaddr){.sa_family = AF_UNSPEC}, sizeof(struct sockaddr)));
    SHOW(show_name(fds[0], 0));
    SHOW(show_name(fds[0], 1));
    close(fds[0]);
}

static void urgent_data(void)
{
    section("urgent data");
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    int client = socket(AF_INET, SOCK_STREAM, 0);
    SHOW(bind_to(listener, "127.0.0.1", PORT + 100) + listen(listener, 1));
    SHOW(connect_to(client, "127.0.0.1", PORT + 100));
    int server = accept(listener, NULL, NULL);
    SHOW(recv(server, bytes, 9, MSG_OOB));
    SHOW(send(client, "ab!", 3, MSG_OOB));
    SHOW(events_after(server, POLLPRI));
    SHOW(recv(server, bytes, 9, MSG_OOB));
    SHOW(bytes[0]);
    SHOW(recv(server, bytes, 9, 0));
    SHOW(events(server));
}

static void interfaces(void)
{
    section("interfaces");
    struct ifaddrs *all = NULL;
    SHOW(getifaddrs(&all));
    for (const struct ifaddrs *one = all; one; one = one->ifa_next) {
        /* Linux may have idle tunnels too. */
        if (!(one->ifa_flags & IFF_UP))
            continue;
        /* The guest lists 127.0.0.2 as well, for AI_ADDRCONFIG. */
        if (one->ifa_addr->sa_family == AF_INET &&
            ((struct sockaddr_in *)one->ifa_addr)->sin_addr.s_addr == inet_addr("127.0.0.2"))
            continue;
        section(one->ifa_name);
        SHOW(one->ifa_flags & (IFF_LOOPBACK | IFF_RUNNING));
        SHOW(one->ifa_addr->sa_family);
        if (one->ifa_addr->sa_family == AF_INET) {
            section(inet_ntoa(((struct sockaddr_in *)one->ifa_addr)->sin_addr));
            section(inet_ntoa(((struct sockaddr_in *)one->ifa_netmask)->sin_addr));
        }
    }
    freeifaddrs(all);
}

int main(int argc, char **argv)
{
    begin(argc, argv);
    unconnected();
    options();
    endings();
    flow();
    both_versions();
    datagrams();
    urgent_data();
    interfaces();
}
