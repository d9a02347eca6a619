/* How a stand-in VMM speaks to its supervisor. Each call ends the process if that has gone. */
#pragma once

#include <unistd.h>

#include "guest/abi/channel.h"
#include "vmm/control.h"

#define CONTROL STDIN_FILENO
#define NOTHING span_of("", 0)

void notify(uint32_t kind, uint32_t detail, struct span text);

/* Keeps the spare sockets that come first. Returns the order's first descriptor, or -1. */
int await_order(enum order_kind kind);

/* Says that the machine is ready and jailed, and waits for the start. */
void boot(void);

/* Takes a spare socket, as a guest's connection would. */
int take_socket(void);

void put(int socket, struct span bytes);
/* The same, with as many copies of the socket's own descriptor as one message can carry. */
void put_with_descriptors(int socket, struct span bytes);
void get(int socket, void *bytes, size_t length);

/* A new connection, on which the request has been sent. */
int request(enum channel_kind kind, const char *body);
/* Returns the status of the reply. */
uint32_t await_reply(int socket);

void put_frame(int session, enum frame_type type, struct span body);
/* Skips other frames. Returns the first word of the body. */
uint64_t await_frame(int session, enum frame_type type);
