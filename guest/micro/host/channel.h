/*
 * Asking the supervisor for something. The calls here stall: the whole guest waits for the host's
 * answer, and no other task runs meanwhile. The host answers in about the time of a task switch,
 * and it leaves callers with no races to think about.
 */
#pragma once

#include "guest/abi/channel.h"
#include "guest/micro/host/vsock.h"

/* Connects, sends the request and reads the reply: 0, the host's refusal, or -EIO. */
int channel_open(enum channel_kind kind, const void *body, size_t length,
                 struct connection **connection);

/* The same over a connection that the host has reset, which stays the caller's to close. */
int channel_reopen(enum channel_kind kind, const void *body, size_t length,
                   struct connection *connection);

/* Only sends the request: 0 or -EIO. */
int channel_request(struct connection *connection, enum channel_kind kind, const void *body,
                    size_t length);

/* All of it, or -EIO once the connection has closed. `bytes` is in kernel or image memory. */
int channel_send(struct connection *connection, const void *bytes, size_t length);
int channel_receive(struct connection *connection, void *bytes, size_t length);
/* channel_send, for what has an answer that the caller will receive next. */
int channel_ask(struct connection *connection, const void *bytes, size_t length);
