/*
 * A connect that waits for the host's answer. The agent's socket is really connecting meanwhile, so
 * polling, timeouts and every option work as ever. Nobody listens at its peer's address, and a
 * filter drops the reset that says so. If the host agrees, init's socket at that address connects
 * to the agent's, which is TCP's simultaneous open.
 *
 * `socket` is always init's passing copy of the call's.
 */
#pragma once

#include <netinet/in.h>

#include "guest/linux/net/trap.h"

struct attempt;

/* The socket's, whether it still waits or has a failure to report; or NULL. */
struct attempt *attempt_find(int socket);

/* Answers a connect to the address `name`, now or later. Takes `peer`, which is bound there. */
void attempt_start(const struct trapped_call *call, int socket, struct span name, int peer);
/* Answers a further connect on the same socket. */
void attempt_join(struct attempt *attempt, const struct trapped_call *call, int socket);

/* Its failure, which is then forgotten; or 0 if it still waits. */
int attempt_take_error(struct attempt *attempt, int socket);

size_t attempts_waiting(void);
size_t attempts_failed(void);

bool socket_is_in_state(int socket, uint8_t state);
