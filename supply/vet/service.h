/*
 * The fixture's one service, on loopback. A partition is told that it is the upstream proxy, so
 * every dial ends here and no name is looked up. It plays whatever server was asked for, with one
 * fixed HTTP answer, and connects to nothing.
 */
#pragma once

#include "support/buffer.h"
#include "support/error.h"

/* What the service saw of one connection. */
struct visit {
    int fd;             /* -1 once it has ended */
    struct buffer head; /* of the CONNECT request */
    char *target;       /* HOST:PORT; NULL until that is whole */
    uint64_t received;  /* after it */
    uint64_t sent;
};

/* Starts as {.listener = -1}. */
struct vet_service {
    int listener;
    unsigned port;
    struct visit *visits;
    size_t visit_count;
};

void service_release(struct vet_service *service);
MUST_CHECK bool service_open(struct vet_service *service, struct error *error);

/* Serves until `done` is readable and nothing more has arrived. */
MUST_CHECK bool service_run(struct vet_service *service, int done, struct error *error);
