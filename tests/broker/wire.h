/* The far side of a staged tunnel: servers of the test's own, served between the loop's turns. */
#pragma once

#include "tests/broker/stage.h"

struct listener {
    int socket;
    uint16_t port;
};

struct tunnel {
    int guest;
    int server;
};

/* Closes every socket that was made here, after stage_teardown. */
int wire_teardown(void **state);
#define wired(test) cmocka_unit_test_setup_teardown(test, stage_setup, wire_teardown)

void wire_grant(const char *host, uint16_t port);
void wire_resolve(const char *text);

/* Port 0 takes a free one. wire_bind's socket refuses connections, and keeps its port taken. */
struct listener wire_bind(const char *address, uint16_t port, int type);
struct listener wire_listen(const char *address, uint16_t port);
int wire_accept(struct listener listener);
void wire_close(int socket);
void assert_not_dialled(struct listener listener);

/* Turns the loop until the socket has one of `events`, as poll names them. */
void wire_await(int socket, short events);
void wire_await_receipts(int count);

/* Sends a CHANNEL_CONNECT on a new connection, and returns that. */
int wire_ask(const char *host, uint16_t port);
uint32_t wire_status(int guest);
struct tunnel wire_open(const char *host, struct listener listener);

void wire_say(int socket, const char *text);
void assert_receives(int socket, struct span bytes);
void assert_hears(int socket, const char *text);
/* No more bytes come: by an orderly close if `code` is 0, else by that errno. */
void assert_ends(int socket, int code);
void assert_outcome(const char *ended, uint64_t sent, uint64_t received);
