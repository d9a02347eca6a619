/*
 * TCP to a server outside the guest.
 *
 *   remote serve              on the host: prints a port that serves, and one that never answers
 *   remote CASE PORT MUTE     a client, which prints what it sees
 */
#include <arpa/inet.h>
#include <netdb.h>
#include <stdbool.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/time.h>

#include "tests/guest/programs/ipc.h"

/* A client's first byte. */
enum order {
    ECHO = 'e',
    FINISH_FIRST = 'f', /* half-closes, and reads on */
    FLOOD = 'o',
    HTTP = 'G', /* a GET, of a file in the server's working folder */
    RESET = 'r',
    STALL = 's',
};

static int port, mute_port;

static struct sockaddr_in loopback(int number)
{
    return (struct sockaddr_in){.sin_family = AF_INET,
                                .sin_port = htons(number),
                                .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
}

static int connect_to(int fd, int number)
{
    struct sockaddr_in to = loopback(number);
    return connect(fd, (struct sockaddr *)&to, sizeof to);
}

static int port_of(int fd, bool of_peer)
{
    struct sockaddr_in name = {0};
    socklen_t size = sizeof name;
    int result = of_peer ? getpeername(fd, (struct sockaddr *)&name, &size)
                         : getsockname(fd, (struct sockaddr *)&name, &size);
    return result < 0 ? -1 : ntohs(name.sin_port);
}

static void obey(int client)
{
    char order = 0;
    if (recv(client, &order, 1, MSG_PEEK) == 1 && order == HTTP) {
        dup2(client, STDIN_FILENO);
        dup2(client, STDOUT_FILENO);
        execlp("busybox", "busybox", "httpd", "-i", NULL);
    }
    if (read(client, &order, 1) != 1)
        return;
    if (order == ECHO) {
        for (long count; (count = read(client, bytes, sizeof bytes)) > 0;)
            send(client, bytes, count, 0);
    } else if (order == FINISH_FIRST) {
        shutdown(client, SHUT_WR);
        dprintf(STDOUT_FILENO, "after my end came %ld bytes\n", drain(client));
    } else if (order == FLOOD) {
        fill(client);
    } else if (order == RESET) {
        setsockopt(client, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger));
    } else {
        pause();
    }
}

static int listener(int backlog)
{
    struct sockaddr_in any_port = loopback(0);
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    if (bind(fd, (struct sockaddr *)&any_port, sizeof any_port) < 0 || listen(fd, backlog) < 0)
        exit(2);
    return fd;
}

static void serve(void)
{
    int server = listener(SOMAXCONN);
    /* With its queue full, Linux leaves a connect unanswered. */
    int mute = listener(0);
    connect_to(socket(AF_INET, SOCK_STREAM, 0), port_of(mute, false));
    dprintf(STDOUT_FILENO, "%d %d\n", port_of(server, false), port_of(mute, false));
    signal(SIGCHLD, SIG_IGN);
    for (;;) {
        int client = accept(server, NULL, NULL);
        if (fork() == 0) {
            prctl(PR_SET_PDEATHSIG, SIGKILL);
            obey(client);
            _exit(0);
        }
        close(client);
    }
}

static int dial(char order)
{
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    if (connect_to(fd, port) == 0 && write(fd, &order, 1) == 1)
        return fd;
    close(fd);
    return -1;
}

static int echoes(void)
{
    int fd = dial(ECHO);
    int answered = write(fd, "ping", 4) == 4 && recv(fd, bytes, 4, MSG_WAITALL) == 4;
    close(fd);
    return answered;
}

static void connecting(void)
{
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0);
    int epoll = epoll_create1(0);
    struct epoll_event event = {.events = EPOLLIN | EPOLLOUT | EPOLLET};
    SHOW(connect_to(fd, port));
    SHOW(epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &event));
    SHOW(epoll_wait(epoll, &event, 1, PATIENCE_MS));
    SHOW(event.events);
    SHOW(option(fd, SOL_SOCKET, SO_ERROR));
    SHOW(port_of(fd, true) == port);
    SHOW(connect_to(fd, port));
    SHOW(connect_to(fd, port));
    SHOW(read(fd, bytes, 1));
    SHOW(write(fd, "eabc", 4));
    SHOW(events_after(fd, POLLIN));
    SHOW(unread(fd));
    SHOW(recv(fd, bytes, 9, MSG_PEEK));
    SHOW(recv(fd, NULL, 1, MSG_TRUNC));
    SHOW(read(fd, bytes, 9));
    SHOW(bytes[0]);
    SHOW(write(fd, (void *)PAGE, 1));
}

static void ignore(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info, (void)context;
}

static void waiting(void)
{
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0);
    SHOW(connect_to(fd, mute_port));
    SHOW(echoes());
    SHOW(connect_to(fd, mute_port));
    SHOW(events(fd));
    SHOW(port_of(fd, true));
    SHOW(option(fd, SOL_SOCKET, SO_ERROR));
    SHOW(write(fd, "x", 1));
    SHOW(read(fd, bytes, 1));
    SHOW(listen(fd, 1));
    SHOW(shutdown(fd, SHUT_RDWR));
    SHOW(option(fd, SOL_SOCKET, SO_ERROR));

    section("a timeout, then a signal");
    struct timeval soon = {.tv_usec = 20000};
    fd = socket(AF_INET, SOCK_STREAM, 0);
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &soon, sizeof soon);
    SHOW(connect_to(fd, mute_port));
    fd = socket(AF_INET, SOCK_STREAM, 0);
    handle(SIGALRM, ignore, 0);
    setitimer(ITIMER_REAL, &(struct itimerval){soon, soon}, NULL);
    SHOW(connect_to(fd, mute_port));
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    signal(SIGALRM, SIG_DFL);
}

static void ending(void)
{
    int fd = dial(ECHO);
    SHOW(write(fd, "a", 1) + write(fd, "b", 1) + write(fd, "c", 1));
    SHOW(shutdown(fd, SHUT_WR));
    SHOW(recv(fd, bytes, 9, MSG_WAITALL));
    SHOW(events_after(fd, POLLRDHUP));
    SHOW(read(fd, bytes, 9));
    SHOW(write(fd, "x", 1));
    SHOW(took_sigpipe());

    section("a reset");
    fd = dial(RESET);
    SHOW(read(fd, bytes, 9));
    SHOW(write(fd, "x", 1));
}

/* Leaves its last writes to the end of the run. */
static void writing_after_the_end(void)
{
    int fd = dial(FINISH_FIRST);
    SHOW(read(fd, bytes, 9));
    long total = 0;
    for (int i = 0; i < 100; i++)
        total += write(fd, bytes, 100000);
    /* The socket stays open in a process that outlives the entry. */
    if (fork() == 0)
        pause();
    SHOW(total + write(fd, "a", 1) + write(fd, "b", 1));
}

/* Ends with more unsent than the host's TCP can take over. */
static void abandoning(void)
{
    int fd = dial(STALL);
    fcntl(fd, F_SETFL, O_NONBLOCK);
    do
        fill(fd);
    while (poll(&(struct pollfd){fd, POLLOUT, 0}, 1, 100) > 0);
}

static void bulk(void)
{
    int flooded = dial(FLOOD);
    int stalled = dial(STALL);
    fcntl(stalled, F_SETFL, O_NONBLOCK);
    SHOW(fill(stalled) > 0 && errno == EAGAIN);
    SHOW(events_after(flooded, POLLIN));

    /* The reader is a second process, and the writer must half-close for it to end. */
    int fd = dial(ECHO);
    if (fork() == 0)
        _exit(write_pattern(fd) || shutdown(fd, SHUT_WR));
    SHOW(count_intact(fd) == BULK_SIZE);
}

/* The guest never idles, so only time can send the writes that it has batched. */
static void writing_then_computing(void)
{
    int fd = dial(ECHO);
    for (int i = 0; i < 3; i++)
        send(fd, "x", 1, 0);
    while (unread(fd) < 3) {
    }
    SHOW(unread(fd));
}

static void many(void)
{
    int answered = 0;
    for (int i = 0; i < 300; i++)
        answered += echoes();
    SHOW(answered);
}

static void exhausting(void)
{
    int count = 0;
    int last = -1;
    for (int fd; (fd = dial(STALL)) >= 0; count++)
        last = fd;
    show("connections", count);
    SHOW(connect_to(socket(AF_INET, SOCK_STREAM, 0), port));
    SHOW(read(STDIN_FILENO, bytes, 9));
    SHOW(open("/workspace/file", O_RDONLY) >= 0);
    close(last);
    SHOW(echoes());
}

/* A static glibc's resolver is BusyBox's. */
#ifndef __GLIBC__
static void resolving(void)
{
    struct addrinfo hints = {.ai_flags = AI_ADDRCONFIG, .ai_socktype = SOCK_STREAM};
    struct addrinfo *found;
    if (getaddrinfo("mock.test", NULL, &hints, &found) != 0)
        exit(1);
    ((struct sockaddr_in *)found->ai_addr)->sin_port = htons(port);
    SHOW(connect(socket(AF_INET, SOCK_STREAM, 0), found->ai_addr, found->ai_addrlen));
    freeaddrinfo(found);
}
#endif

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } cases[] = {
        {"connecting", connecting},
        {"waiting", waiting},
        {"ending", ending},
        {"writing-after-the-end", writing_after_the_end},
        {"abandoning", abandoning},
        {"bulk", bulk},
        {"writing-then-computing", writing_then_computing},
        {"many", many},
        {"exhausting", exhausting},
#ifndef __GLIBC__
        {"resolving", resolving},
#endif
    };
    mask(SIG_BLOCK, SIGPIPE);
    if (argc == 2)
        serve();
    for (size_t i = 0; argc == 4 && i < sizeof cases / sizeof *cases; i++) {
        if (strcmp(argv[1], cases[i].name) == 0) {
            port = atoi(argv[2]);
            mute_port = atoi(argv[3]);
            cases[i].run();
            return 0;
        }
    }
    return 2;
}
