#include <netinet/in.h>
#include <stddef.h>
#include <sys/un.h>

#include "tests/guest/programs/ipc.h"

#define MAX_PASSED 3

/* A name that starts with @ is abstract. */
static int with_name(int (*call)(int, const struct sockaddr *, socklen_t), int fd, const char *name)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    memcpy(address.sun_path, name, strlen(name));
    if (name[0] == '@')
        address.sun_path[0] = '\0';
    return call(fd, (struct sockaddr *)&address,
                offsetof(struct sockaddr_un, sun_path) + strlen(name));
}

/* glibc gives these a transparent union, which a function pointer does not see through. */
static int do_bind(int fd, const struct sockaddr *address, socklen_t length)
{
    return bind(fd, address, length);
}

static int do_connect(int fd, const struct sockaddr *address, socklen_t length)
{
    return connect(fd, address, length);
}

static int do_send(int fd, const struct sockaddr *address, socklen_t length)
{
    return (int)sendto(fd, "hello", 5, 0, address, length);
}

static long name_length(int fd, int of_peer)
{
    struct sockaddr_un address;
    socklen_t length = sizeof address;
    int result = of_peer ? getpeername(fd, (struct sockaddr *)&address, &length)
                         : getsockname(fd, (struct sockaddr *)&address, &length);
    return result < 0 ? -1 : (long)length;
}

static void streams(void)
{
    section("streams");
    int fds[2];
    struct ucred peer;
    struct stat status;
    SHOW(socketpair(AF_UNIX, SOCK_STREAM, IPPROTO_TCP, fds));
    SHOW(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, fds));
    SHOW(fstat(fds[0], &status) + status.st_mode);
    SHOW(getsockopt(fds[0], SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}));
    SHOW(peer.pid == getpid());
    SHOW(set_option(fds[0], IPPROTO_TCP, 1, 1));
    SHOW(name_length(fds[0], 1));
    SHOW(events(fds[0]));
    SHOW(send(fds[0], "abc", 3, 0) + send(fds[0], "de", 2, 0));
    SHOW(recv(fds[1], bytes, 9, MSG_PEEK));
    SHOW(unread(fds[1]));
    SHOW(shutdown(fds[0], SHUT_WR));
    SHOW(events(fds[0]));
    SHOW(events(fds[1]));
    SHOW(recv(fds[1], bytes, 9, MSG_WAITALL));
    SHOW(recv(fds[1], bytes, 9, 0));
    SHOW(send(fds[0], "x", 1, MSG_NOSIGNAL));
    SHOW(took_sigpipe());
    SHOW(send(fds[0], "x", 1, 0));
    SHOW(took_sigpipe());
    SHOW(fill(fds[1]) > 0);
    SHOW(events(fds[1]));
    close(fds[0]);
    SHOW(events(fds[1]));
    SHOW(recv(fds[1], bytes, 9, 0));
    SHOW(recv(fds[1], bytes, 9, 0));
    close(fds[1]);

    SHOW(socketpair(AF_UNIX, SOCK_STREAM, 0, fds));
    struct timeval brief = {0, 20000};
    SHOW(setsockopt(fds[0], SOL_SOCKET, SO_RCVTIMEO, &brief, sizeof brief));
    SHOW(recv(fds[0], bytes, 1, 0));
    SHOW(carry_bulk(fds[1], fds[0]));
}

static void listeners(const char *name)
{
    section(name);
    int server = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0);
    int client = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0);
    int second = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0);
    int datagrams = socket(AF_UNIX, SOCK_DGRAM, 0);
    SHOW(events(client));
    SHOW(recv(client, bytes, 1, 0));
    SHOW(send(client, bytes, 1, 0));
    SHOW(name_length(client, 1));
    SHOW(listen(server, 0));
    SHOW(with_name(do_connect, client, name));
    SHOW(with_name(do_bind, server, name));
    SHOW(with_name(do_bind, client, name));
    SHOW(with_name(do_connect, client, name));
    SHOW(with_name(do_connect, datagrams, name));
    SHOW(accept(server, NULL, NULL));
    SHOW(listen(server, 0));
    SHOW(events(server));
    SHOW(accept(server, NULL, NULL));
    SHOW(with_name(do_connect, client, name));
    SHOW(with_name(do_connect, second, name));
    SHOW(write(client, "early", 5));
    SHOW(events(server));
    int accepted = accept4(server, NULL, NULL, SOCK_CLOEXEC);
    SHOW(fcntl(accepted, F_GETFL) & O_NONBLOCK);
    SHOW(read(accepted, bytes, 9));
    SHOW(name_length(accepted, 0));
    SHOW(name_length(accepted, 1));
    SHOW(name_length(client, 1));
    SHOW(with_name(do_connect, client, name));
    SHOW(with_name(do_connect, second, name));
    close(server);
    SHOW(events(second));
    SHOW(read(second, bytes, 1));
    SHOW(with_name(do_connect, datagrams, name));
    SHOW(unlink(name));
    close_both((int[]){client, accepted});
    close_both((int[]){second, datagrams});
}

static void packets(int type)
{
    section(type == SOCK_DGRAM ? "datagrams" : "sequenced packets");
    int fds[2];
    SHOW(socketpair(AF_UNIX, type | SOCK_NONBLOCK, 0, fds));
    SHOW(send(fds[0], "abcde", 5, 0) + send(fds[0], "", 0, 0) + send(fds[0], "fg", 2, 0));
    SHOW(unread(fds[1]));
    SHOW(recv(fds[1], bytes, 2, MSG_PEEK | MSG_TRUNC));
    struct msghdr header = {.msg_iov = &(struct iovec){bytes, 2}, .msg_iovlen = 1};
    SHOW(recvmsg(fds[1], &header, 0));
    SHOW(header.msg_flags);
    for (int i = 0; i < 3; i++)
        SHOW(recv(fds[1], bytes, 9, 0));
    SHOW(set_option(fds[0], SOL_SOCKET, SO_SNDBUF, 10000));
    SHOW(option(fds[0], SOL_SOCKET, SO_SNDBUF));
    SHOW(send(fds[0], bytes, 20000, 0));
    long sent = fill(fds[0]);
    SHOW(events(fds[0]));
    SHOW(drain(fds[1]) == sent);
    SHOW(events(fds[0]));
    close(fds[1]);
    SHOW(events(fds[0]));
    SHOW(recv(fds[0], bytes, 9, 0));
    SHOW(send(fds[0], "x", 1, MSG_NOSIGNAL));
    SHOW(send(fds[0], "x", 1, MSG_NOSIGNAL));
    close(fds[0]);
}

static void named_datagrams(void)
{
    section("named datagrams");
    int fds[] = {socket(AF_UNIX, SOCK_DGRAM, 0), socket(AF_UNIX, SOCK_DGRAM, 0)};
    struct sockaddr_un from;
    socklen_t length = sizeof from;
    SHOW(with_name(do_send, fds[0], "."));
    SHOW(with_name(do_bind, fds[1], "inbox"));
    SHOW(rename("inbox", "moved"));
    SHOW(with_name(do_send, fds[0], "moved"));
    SHOW(recvfrom(fds[1], bytes, 9, 0, (struct sockaddr *)&from, &length));
    SHOW(length);
    SHOW(with_name(do_bind, fds[0], ""));
    SHOW(with_name(do_send, fds[0], "moved"));
    length = sizeof from;
    SHOW(recvfrom(fds[1], bytes, 9, 0, (struct sockaddr *)&from, &length));
    SHOW(length);
    SHOW(do_send(fds[1], (struct sockaddr *)&from, length));
    SHOW(unread(fds[0]));
    SHOW(unlink("moved"));
    close_both(fds);
}

union control {
    struct cmsghdr header;
    char space[CMSG_SPACE(MAX_PASSED * sizeof(int))];
};

/* Sends two bytes, and `count` copies of `passed`. */
static long send_files(int fd, int passed, size_t count)
{
    union control control = {.header = {.cmsg_len = CMSG_LEN(count * sizeof(int)),
                                        .cmsg_level = SOL_SOCKET,
                                        .cmsg_type = SCM_RIGHTS}};
    memcpy(control.space + CMSG_LEN(0), (int[]){passed, passed, passed}, count * sizeof(int));
    return sendmsg(fd,
                   &(struct msghdr){.msg_iov = &(struct iovec){"ab", 2},
                                    .msg_iovlen = 1,
                                    .msg_control = &control,
                                    .msg_controllen = CMSG_SPACE(count * sizeof(int))},
                   0);
}

/* Writes a byte to each file that comes, and closes it. */
static void receive_files(int fd, size_t room, int flags)
{
    union control control = {0};
    struct msghdr header = {.msg_iov = &(struct iovec){bytes, 9},
                            .msg_iovlen = 1,
                            .msg_control = &control,
                            .msg_controllen = CMSG_LEN(room * sizeof(int))};
    SHOW(recvmsg(fd, &header, flags));
    SHOW(header.msg_flags & MSG_CTRUNC);
    SHOW(header.msg_controllen);
    for (size_t at = CMSG_LEN(0); at < control.header.cmsg_len; at += sizeof(int)) {
        int passed;
        memcpy(&passed, control.space + at, sizeof passed);
        SHOW(fcntl(passed, F_GETFD) * 10L + write(passed, "x", 1));
        close(passed);
    }
}

static void passing_files(int type)
{
    section("passing files");
    int fds[2];
    int passed[2];
    SHOW(socketpair(AF_UNIX, type, 0, fds) + pipe(passed));
    SHOW(send_files(fds[0], -1, 1));
    for (int i = 0; i < 4; i++)
        SHOW(send_files(fds[0], passed[1], 2));
    close(passed[1]);
    receive_files(fds[1], MAX_PASSED, MSG_PEEK);
    receive_files(fds[1], MAX_PASSED, MSG_CMSG_CLOEXEC);
    receive_files(fds[1], 1, 0);
    SHOW(read(fds[1], bytes, 9));
    SHOW(events(passed[0]));
    close_both(fds);
    SHOW(drain(passed[0]));
    close(passed[0]);
}

int main(int argc, char **argv)
{
    begin(argc, argv);
    streams();
    listeners("path");
    listeners("@abstract");
    packets(SOCK_DGRAM);
    packets(SOCK_SEQPACKET);
    named_datagrams();
    passing_files(SOCK_STREAM);
    passing_files(SOCK_DGRAM);
}
