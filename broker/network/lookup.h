/* Asks the host's resolver for a name, off the loop. A lookup that hangs holds up nothing else. */
#pragma once

#include "policy/endpoint.h"
#include "support/loop.h"

#define LOOKUP_MAX_ADDRESSES 8

/* The most promising first. */
struct addresses {
    struct ip_address items[LOOKUP_MAX_ADDRESSES];
    size_t count;
};

/* Starts as {0}. */
struct lookup {
    struct addresses found;
    const char *failure; /* a receipt's word for why nothing was found */

    struct loop *loop; /* NULL unless it is under way */
    void (*done)(struct lookup *lookup);
    char name[ENDPOINT_MAX_HOST + 1];
    uint64_t deadline;
    struct timer timer;
    struct watch answer;
};

/* `done` is called from a later turn of the loop, unless the lookup is cancelled first. */
void lookup_start(struct lookup *lookup, struct loop *loop, const char *name,
                  void (*done)(struct lookup *lookup));
void lookup_cancel(struct lookup *lookup);
