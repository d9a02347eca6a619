/*
 * Both ends of a stream on the loopback address.
 *
 *   pump serve                          prints its port, then serves one client at a time
 *   pump up|down PORT MEGABYTES CHUNK   moves them in calls of CHUNK bytes, and prints MB/s
 */
#include <arpa/inet.h>
#include <err.h>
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

static _Noreturn void serve(void)
{
    struct sockaddr_in address = loopback(0);
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    if (bind(listener, (struct sockaddr *)&address, sizeof address) || listen(listener, 1) ||
        getsockname(listener, (struct sockaddr *)&address, &(socklen_t){sizeof address}))
        err(EXIT_FAILURE, "cannot listen");
    dprintf(STDOUT_FILENO, "%u\n", ntohs(address.sin_port));
    for (;;) {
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
    if (count != 5 || number(arguments[4]) - 1 >= sizeof bytes)
        errx(EXIT_FAILURE, "usage: pump serve | pump up|down PORT MEGABYTES CHUNK");
    struct sockaddr_in address = loopback(number(arguments[2]));
    size_t megabytes = number(arguments[3]);
    size_t chunk = number(arguments[4]);
    /* An upload is over when the server says so, with one byte. */
    bool is_up = strcmp(arguments[1], "up") == 0;
    struct order order = {is_up ? megabytes * MEGABYTE : 0, is_up ? 1 : megabytes * MEGABYTE};

    int server = socket(AF_INET, SOCK_STREAM, 0);
    if (connect(server, (struct sockaddr *)&address, sizeof address))
        err(EXIT_FAILURE, "cannot connect");
    double start = seconds();
    if (write(server, &order, sizeof order) != sizeof order)
        err(EXIT_FAILURE, "write");
    send_all(server, order.to_send, chunk);
    receive_all(server, order.to_receive, chunk);
    printf("%.0f\n", (double)megabytes / (seconds() - start));
    return 0;
}
