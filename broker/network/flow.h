/*
 * One direction of a tunnel: a window of bytes on their way between two non-blocking sockets. They
 * wait in a pipe, which spares both copies, or else in memory. An empty flow holds neither.
 */
#pragma once

#include <sys/types.h>

#include "support/buffer.h"

#define FLOW_WINDOW (256 * KIB)
#define FLOW_MAX_PIPES 8

struct pipe {
    bool is_open;
    bool is_lent;
    int ends[2];
};

/* Starts as {0}. */
struct pipe_pool {
    struct pipe pipes[FLOW_MAX_PIPES];
};

/* None may be lent. The pool can be used again. */
void pipe_pool_close(struct pipe_pool *pool);

/* The caller fills in the first four members. */
struct flow {
    int from;
    int to;
    struct pipe_pool *pool;
    struct buffer early; /* what was read from `from` before the flow began */

    struct buffer copied;
    size_t cleared; /* how much of `copied` may be sent; for the caller to raise */
    struct pipe *pipe;
    size_t piped;
    uint64_t delivered;
};

/*
 * Takes up to `most` bytes, and returns as recv does. Unless they `must_be_seen`, they may pass by
 * `copied`. Not for a flow that is waiting.
 */
ssize_t flow_fill(struct flow *flow, size_t most, bool must_be_seen);

/* Sends what it can. False, with errno set, if `to` will take no more. */
MUST_CHECK bool flow_drain(struct flow *flow);

/* Does it have bytes that only wait for room in `to`? */
bool flow_is_waiting(const struct flow *flow);

/* What flow_fill would return for one byte, without taking it. */
ssize_t flow_peek(const struct flow *flow);

/* Drops whatever it holds. */
void flow_release(struct flow *flow);
