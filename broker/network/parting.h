/*
 * Sockets of tunnels that have ended with bytes still unsent. If one were closed, the kernel would
 * go on sending them, and no revocation could stop that.
 */
#pragma once

#include "broker/network/route.h"

/* One more resets the oldest. */
#define PARTINGS_MAX 128

/* Starts as {0}. */
struct partings {
    struct loop *loop;
    struct timer timer;
    struct parting *items; /* oldest first */
    size_t count;
};

/* Closes `socket`, at once or when it has sent all. */
void partings_add(struct partings *partings, struct loop *loop, int socket,
                  const struct route *route);

/* Resets those whose capability has ended. */
void partings_sweep(struct partings *partings);

/* At the end of the run, the rest is left to the kernel to deliver. */
void partings_release(struct partings *partings);

/* Closes it with a reset, which drops what is unsent and tells the server that it was cut. */
void socket_reset(int *socket);
