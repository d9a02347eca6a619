/*
 * Both ends of a stream on the loopback address, and a plain relay to put between them.
 *
 *   pump serve                          prints its port, then serves one client at a time
 *   pump relay PORT                     the same, but copies between each client and PORT
 *   pump up|down PORT MEGABYTES CHUNK   moves them in calls of CHUNK bytes, and prints MB/s
 */
#include <arpa/inet.h>
#include <err.h>
#include <poll.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define MEGABYTE 1000000
#define SERVER_CHUNK (256 << 10)

static char bytes[SERVER_CHUNK];

/* What the client says first. */
struct order {
    size_t to_send;
    size_t to_receive;
};

static void send_all(int fd, size_t total, size_t chunk)
{
    while (total > 0) {
        ssize_t count = write(fd, bytes, total < chunk ? total : chunk);
        if (count < 0)
            err(EXIT_FAILURE, "write");
        total -= (size_t)count;
    }
}

static void receive_all(int fd, size_t total, size_t chunk)
{
    while (total > 0) {
        ssize_t count = read(fd, bytes, total < chunk ? total : chunk);
        if (count <= 0)
            errx(EXIT_FAILURE, "the stream ended %zu bytes short", total);
        total -= (size_t)count;
    }
}

static struct sockaddr_in loopback(size_t port)
{
    return (struct sockaddr_in){.sin_family = AF_INET,
                                .sin_port = htons((uint16_t)port),
                                .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
}

static int listen_and_say_port(void)
{
    struct sockaddr_in address = loopback(0);
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    if (bind(listener, (struct sockaddr *)&address, sizeof address) || listen(listener, 1) ||
        getsockname(listener, (struct sockaddr *)&address, &(socklen_t){sizeof address}))
        err(EXIT_FAILURE, "cannot listen");
    dprintf(STDOUT_FILENO, "%u\n", ntohs(address.sin_port));
    return listener;
}

static int dial(size_t port)
{
    struct sockaddr_in address = loopback(port);
    int server = socket(AF_INET, SOCK_STREAM, 0);
    if (connect(server, (struct sockaddr *)&address, sizeof address))
        err(EXIT_FAILURE, "cannot connect");
    return server;
}

/* Until either end closes. The two directions are never busy together. */
static void copy_between(int client, int server)
{
    struct pollfd ends[] = {{client, POLLIN, 0}, {server, POLLIN, 0}};
    while (poll(ends, 2, -1) > 0) {
        bool is_up = ends[0].revents;
        ssize_t count = read(is_up ? client : server, bytes, sizeof bytes);
        if (count <= 0)
            return;
        if (write(is_up ? server : client, bytes, (size_t)count) != count)
            err(EXIT_FAILURE, "write");
    }
}

static _Noreturn void relay(size_t port)
{
    for (int listener = listen_and_say_port();;) {
        int client = accept(listener, NULL, NULL);
        int server = dial(port);
        copy_between(client, server);
        close(client);
        close(server);
    }
}

static _Noreturn void serve(void)
{
    for (int listener = listen_and_say_port();;) {
        struct order order;
        int client = accept(listener, NULL, NULL);
        if (recv(client, &order, sizeof order, MSG_WAITALL) != sizeof order)
            errx(EXIT_FAILURE, "a client gave no order");
        receive_all(client, order.to_send, SERVER_CHUNK);
        send_all(client, order.to_receive, SERVER_CHUNK);
        close(client);
    }
}

static double seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static size_t number(const char *text)
{
    return strtoul(text, NULL, 10);
}

int main(int count, char **arguments)
{
    memset(bytes, 'x', sizeof bytes);
    if (count == 2 && strcmp(arguments[1], "serve") == 0)
        serve();
    if (count == 3 && strcmp(arguments[1], "relay") == 0)
        relay(number(arguments[2]));
    if (count != 5 || number(arguments[4]) - 1 >= sizeof bytes)
        errx(EXIT_FAILURE,
             "usage: pump serve | pump relay PORT | pump up|down PORT MEGABYTES CHUNK");
    size_t megabytes = number(arguments[3]);
    size_t chunk = number(arguments[4]);
    /* An upload is over when the server says so, with one byte. */
    bool is_up = strcmp(arguments[1], "up") == 0;
    struct order order = {is_up ? megabytes * MEGABYTE : 0, is_up ? 1 : megabytes * MEGABYTE};

    int server = dial(number(arguments[2]));
    double start = seconds();
    if (write(server, &order, sizeof order) != sizeof order)
        err(EXIT_FAILURE, "write");
    send_all(server, order.to_send, chunk);
    receive_all(server, order.to_receive, chunk);
    printf("%.0f\n", (double)megabytes / (seconds() - start));
    return 0;
}
