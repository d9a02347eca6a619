/* What a program sees of a connect that the host refuses. Usage: refusals ADDRESS PORT */
#include <arpa/inet.h>

#include "tests/guest/programs/ipc.h"

int main(int argc, char **argv)
{
    struct sockaddr_in6 ipv6 = {.sin6_family = AF_INET6};
    struct sockaddr_in ipv4 = {.sin_family = AF_INET};
    if (argc != 3)
        return 2;
    ipv4.sin_port = ipv6.sin6_port = htons(atoi(argv[2]));
    int is_ipv4 = inet_pton(AF_INET, argv[1], &ipv4.sin_addr);
    inet_pton(AF_INET6, argv[1], &ipv6.sin6_addr);
    const struct sockaddr *to = is_ipv4 ? (void *)&ipv4 : (void *)&ipv6;
    socklen_t size = is_ipv4 ? sizeof ipv4 : sizeof ipv6;

    int fd = socket(to->sa_family, SOCK_STREAM, 0);
    SHOW(connect(fd, to, size));
    SHOW(option(fd, SOL_SOCKET, SO_ERROR));
    SHOW(connect(fd, to, size));

    section("without blocking");
    fd = socket(to->sa_family, SOCK_STREAM | SOCK_NONBLOCK, 0);
    SHOW(connect(fd, to, size));
    SHOW(events_after(fd, POLLOUT) & (POLLOUT | POLLERR | POLLHUP));
    SHOW(option(fd, SOL_SOCKET, SO_ERROR));
    SHOW(option(fd, SOL_SOCKET, SO_ERROR));

    section("asking by a second connect");
    fd = socket(to->sa_family, SOCK_STREAM | SOCK_NONBLOCK, 0);
    SHOW(connect(fd, to, size));
    events_after(fd, POLLOUT);
    SHOW(connect(fd, to, size));
    return 0;
}
