/* The verbs that join standard input and output to a stream. */
#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "guest/cap/cap.h"

#define CHUNK 65536

/* One direction. It reads only when all that it read before has been written. */
struct flow {
    int from;
    int to;
    bool ended;
    bool has_passed_end;
    size_t start;
    size_t end;
    char bytes[CHUNK];
};

static struct pollfd awaited_by(const struct flow *flow)
{
    if (flow->ended)
        return (struct pollfd){.fd = -1};
    return flow->start < flow->end ? (struct pollfd){.fd = flow->to, .events = POLLOUT}
                                   : (struct pollfd){.fd = flow->from, .events = POLLIN};
}

static void require_passing(const char *action)
{
    if (errno != EAGAIN && errno != EINTR)
        cap_fail("cannot %s: %s", action, strerror(errno));
}

static void fill(struct flow *flow)
{
    ssize_t count = read(flow->from, flow->bytes, sizeof flow->bytes);
    if (count < 0)
        require_passing("read");
    flow->start = 0;
    flow->end = count > 0 ? (size_t)count : 0;
    flow->ended = count == 0;
}

/* A host that has stopped listening may still have something to say. */
static void advance_up(struct flow *flow)
{
    if (flow->start == flow->end)
        fill(flow);
    if (flow->ended) {
        shutdown(flow->to, SHUT_WR);
        flow->has_passed_end = true;
        return;
    }
    ssize_t count = send(flow->to, flow->bytes + flow->start, flow->end - flow->start,
                         MSG_DONTWAIT | MSG_NOSIGNAL);
    if (count >= 0)
        flow->start += (size_t)count;
    else if (errno == EPIPE || errno == ECONNRESET)
        flow->ended = true;
    else
        require_passing("write");
}

/*
 * Others share standard output, so it cannot be made non-blocking. But poll promises room for
 * `most` bytes.
 */
static void advance_down(struct flow *flow, size_t most)
{
    size_t length = flow->end - flow->start;
    if (length == 0) {
        fill(flow);
        if (flow->ended) {
            shutdown(flow->to, SHUT_WR); /* in case standard input is the same socket */
            close(flow->to);
        }
        return;
    }
    ssize_t count = write(flow->to, flow->bytes + flow->start, length < most ? length : most);
    if (count >= 0)
        flow->start += (size_t)count;
    else
        require_passing("write");
}

/*
 * Copies standard input to the socket and the socket to standard output, and passes on the end of
 * each. Neither direction waits for the other. Returns once the host has closed, or both have
 * ended: false if it closed while both were open.
 */
static bool relay(int channel)
{
    static struct flow up, down;
    up.from = STDIN_FILENO;
    up.to = down.from = channel;
    down.to = STDOUT_FILENO;
    while (!up.ended || !down.ended) {
        struct pollfd polled[] = {
            awaited_by(&up), awaited_by(&down), {.fd = down.ended ? channel : -1}};
        if (poll(polled, sizeof polled / sizeof *polled, -1) < 0)
            require_passing("poll");
        if (polled[2].revents)
            break;
        if (polled[1].revents)
            advance_down(&down, up.ended ? CHUNK : PIPE_BUF);
        if (down.ended && (polled[1].revents & POLLHUP))
            return up.has_passed_end;
        if (polled[0].revents)
            advance_up(&up);
    }
    return true;
}

static int open_named(enum channel_kind kind, int count, char **arguments)
{
    if (count != 2)
        cap_fail_usage();
    return cap_open(kind, arguments[1]);
}

int verb_connect(int count, char **arguments)
{
    if (!relay(open_named(CHANNEL_CONNECT, count, arguments)))
        cap_fail("%s: the connection was reset", arguments[1]);
    return 0;
}

int verb_mcp(int count, char **arguments)
{
    relay(open_named(CHANNEL_MCP, count, arguments));
    return 0;
}
