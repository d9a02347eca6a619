/* Makes the TCP connection that a route allows, directly or through the proxy, on the loop. */
#pragma once

#include "broker/network/route.h"

/* Starts as {0}. */
struct dial {
    /* What came of it. */
    int code;              /* 0, or the errno */
    const char *failure;   /* a receipt's word for that */
    unsigned proxy_status; /* of the proxy's reply, or 0 */
    struct watch socket;   /* after a success, its descriptor is for the caller to take */
    struct buffer bytes;   /* and so is what the server has said already */

    struct loop *loop;
    const struct route *route;
    void (*done)(struct dial *dial);
    struct timer timer;
    struct lookup proxy_lookup;
    struct addresses addresses; /* the route's one, or the proxy's own */
    size_t tried;
    bool is_last_chance;
    bool is_connected;
};

/*
 * `done` is called from a later turn of the loop. Unless it `is_last_chance`, a silent address is
 * given up on early.
 */
void dial_start(struct dial *dial, struct loop *loop, const struct route *route,
                bool is_last_chance, void (*done)(struct dial *dial));
void dial_release(struct dial *dial);
