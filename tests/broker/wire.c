#include "tests/broker/wire.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

#include "support/clock.h"

#define MAX_SOCKETS 128
/* Only keeps a failing test from hanging. */
#define PATIENCE (60 * SECOND)

static int sockets[MAX_SOCKETS];
static size_t socket_count;

static int own(int socket)
{
    assert_true(socket >= 0 && socket_count < MAX_SOCKETS);
    return sockets[socket_count++] = socket;
}

void wire_close(int socket)
{
    for (size_t i = 0; i < socket_count; i++) {
        if (sockets[i] == socket)
            sockets[i] = sockets[--socket_count];
    }
    close(socket);
}

int wire_teardown(void **state)
{
    stage_teardown(state);
    string_list_release(&stage.settings.resolve);
    while (socket_count > 0)
        wire_close(sockets[0]);
    return 0;
}

void wire_grant(const char *host, uint16_t port)
{
    struct error error;
    assert_ok(grants_add(&stage.grants, harness_path("network=%s:%u", host, port), &error), &error);
}

void wire_resolve(const char *text)
{
    string_list_add(&stage.settings.resolve, text);
}

struct listener wire_bind(const char *address, uint16_t port, int type)
{
    struct sockaddr_in name = {.sin_family = AF_INET, .sin_port = htons(port)};
    assert_int_equal(inet_pton(AF_INET, address, &name.sin_addr), 1);
    int fd = own(socket(AF_INET, type | SOCK_CLOEXEC, 0));
    assert_int_equal(bind(fd, (struct sockaddr *)&name, sizeof name), 0);
    assert_int_equal(getsockname(fd, (struct sockaddr *)&name, &(socklen_t){sizeof name}), 0);
    return (struct listener){fd, ntohs(name.sin_port)};
}

struct listener wire_listen(const char *address, uint16_t port)
{
    struct listener listener = wire_bind(address, port, SOCK_STREAM);
    assert_int_equal(listen(listener.socket, MAX_SOCKETS), 0);
    return listener;
}

static bool is_ready(int socket, short events, int milliseconds)
{
    return poll(&(struct pollfd){.fd = socket, .events = events}, 1, milliseconds) == 1;
}

static void take_a_turn(uint64_t start)
{
    assert_true(clock_monotonic() - start < PATIENCE);
    is_ready(stage.loop.epoll, POLLIN, 1);
    stage_turn();
}

void wire_await(int socket, short events)
{
    for (uint64_t start = clock_monotonic(); !is_ready(socket, events, 0);)
        take_a_turn(start);
}

void wire_await_receipts(int count)
{
    for (uint64_t start = clock_monotonic(); receipt_count() < count;)
        take_a_turn(start);
    assert_int_equal(receipt_count(), count);
}

int wire_accept(struct listener listener)
{
    wire_await(listener.socket, POLLIN);
    return own(accept4(listener.socket, NULL, NULL, SOCK_CLOEXEC));
}

void assert_not_dialled(struct listener listener)
{
    stage_turn();
    stage_settle();
    assert_false(is_ready(listener.socket, POLLIN, 0));
}

int wire_ask(const char *host, uint16_t port)
{
    int guest = stage_connect();
    stage_send_request(guest, CHANNEL_CONNECT, harness_path("%s:%u", host, port));
    return guest;
}

static void receive(int socket, size_t length, struct buffer *out)
{
    while (length > 0) {
        wire_await(socket, POLLIN);
        ssize_t count = recv(socket, buffer_reserve(out, length), length, MSG_DONTWAIT);
        assert_true(count > 0);
        buffer_commit(out, (size_t)count);
        length -= (size_t)count;
    }
}

uint32_t wire_status(int guest)
{
    AUTO_BUFFER struct buffer reply = {0};
    receive(guest, sizeof(struct channel_reply), &reply);
    struct reader fields = reader_of(buffer_span(&reply));
    uint32_t status = reader_u32(&fields);
    receive(guest, reader_u32(&fields), &reply);
    return status;
}

struct tunnel wire_open(const char *host, struct listener listener)
{
    int guest = wire_ask(host, listener.port);
    assert_int_equal(wire_status(guest), 0);
    return (struct tunnel){guest, wire_accept(listener)};
}

void wire_say(int socket, const char *text)
{
    stage_send(socket, span_of_string(text));
}

void assert_receives(int socket, struct span bytes)
{
    AUTO_BUFFER struct buffer received = {0};
    receive(socket, bytes.length, &received);
    assert_memory_equal(received.data, bytes.data, bytes.length);
}

void assert_hears(int socket, const char *text)
{
    assert_receives(socket, span_of_string(text));
}

void assert_ends(int socket, int code)
{
    wire_await(socket, POLLIN);
    uint8_t byte;
    ssize_t count = recv(socket, &byte, sizeof byte, MSG_DONTWAIT);
    assert_true(count <= 0);
    assert_int_equal(count < 0 ? errno : 0, code);
}

void assert_outcome(const char *ended, uint64_t sent, uint64_t received)
{
    const cJSON *outcome = last_receipt();
    assert_member(outcome, "ended", ended);
    assert_number(outcome, "bytes_sent", sent);
    assert_number(outcome, "bytes_received", received);
}
