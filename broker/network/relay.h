/* An open tunnel: moves bytes between the guest and the server for as long as the gate lets it. */
#pragma once

#include "broker/network/dial.h"
#include "broker/network/flow.h"
#include "broker/network/tls.h"

struct direction {
    const char *name; /* a refusal's `operation` */
    struct flow flow;
    bool is_over;
};

/* Starts as {0}. */
struct relay {
    struct connection *guest; /* NULL until it has started */
    struct watch server;
    const struct route *route;
    struct span resource;
    uint64_t seq;

    struct direction out; /* from the guest */
    struct direction in;
    struct tls_watch tls;
    const char *ending; /* the first thing that was not an orderly close */
    bool is_cut;
    bool is_slowed; /* it takes no more bytes until `refill` fires */
    struct timer refill;
};

/*
 * Takes over the dial's socket and the guest's, replies, and may close the connection at once. The
 * caller has filled in `route`, `resource` and `seq`, and the connection's `state` points here.
 */
void relay_start(struct relay *relay, struct connection *guest, struct dial *dial);

/* For the connection's `close`. Writes the outcome receipt. */
void relay_close(struct relay *relay);
