#include "guest/linux/net/network.h"

#include <arpa/inet.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "guest/linux/host.h"
#include "guest/linux/net/connect.h"
#include "guest/linux/net/names.h"
#include "guest/linux/net/outside.h"
#include "guest/linux/net/relay.h"

static void on_query(struct watch *watch, uint32_t events)
{
    (void)events;
    names_serve(watch->fd);
}

static void serve_names(struct watch *watch, const char *host,
                        int (*open_socket)(int type, const struct sockaddr_in6 *address))
{
    struct sockaddr_in6 address = {.sin6_family = AF_INET6, .sin6_port = htons(NAMES_PORT)};
    inet_pton(AF_INET6, host, &address.sin6_addr);
    *watch = (struct watch){.fd = MUST(open_socket(SOCK_DGRAM, &address)), .ready = on_query};
    MUST(setsockopt(watch->fd, IPPROTO_IPV6, IPV6_RECVPKTINFO, &(int){true}, sizeof(int)));
    watch_for(watch, EPOLLIN);
}

static void on_channel_client(struct watch *watch, uint32_t events)
{
    (void)events;
    AUTO_FD int agent = accept4(watch->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    int host = agent >= 0 && connect_has_room() ? host_connect() : -1;
    if (host >= 0)
        relay_start(fd_take(&agent), host, RELAY_CHANNEL);
}

static void serve_channel(void)
{
    static const struct sockaddr_un address = {AF_UNIX, CHANNEL_SOCKET};
    static struct watch watch = {.ready = on_channel_client};
    watch.fd = MUST(socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
    MUST(bind(watch.fd, (const struct sockaddr *)&address, sizeof address));
    MUST(chmod(CHANNEL_SOCKET, 0666));
    MUST(listen(watch.fd, SOMAXCONN));
    watch_for(&watch, EPOLLIN);
}

void network_open(void)
{
    static struct watch local_names, any_names;
    outside_open();
    serve_names(&local_names, "::ffff:127.0.0.1", inside_socket);
    serve_names(&any_names, "::", outside_socket);
    serve_channel();
    connect_open();
}
