/* A single-threaded event loop over descriptors and deadlines. Watches and timers are embedded in
 * their owners, which CONTAINER_OF finds again. */
#pragma once

#include <sys/epoll.h>

#include "support/error.h"

#define LOOP_BATCH 32

struct watch {
    int fd;
    /* Level-triggered. May remove and free any watch, itself included. */
    void (*ready)(struct watch *watch, uint32_t events);
    uint32_t events; /* what the loop waits for now; only loop_watch changes it */
};

struct timer {
    void (*expired)(struct timer *timer);
    uint64_t deadline;
    struct timer *next;
};

struct loop {
    int epoll;
    struct timer *timers; /* soonest first */
    uint64_t fired_until; /* the time for which timers were last fired */
    struct epoll_event batch[LOOP_BATCH];
    int batch_size;
};

MUST_CHECK bool loop_open(struct loop *loop, struct error *error);
void loop_close(struct loop *loop);

/*
 * Waits for `events` (EPOLLIN, EPOLLOUT, EPOLLRDHUP) from now on. With none, the watch hears
 * nothing at all, not even a hang-up. A regular file cannot be watched: the system_code is EPERM.
 */
MUST_CHECK bool loop_watch(struct loop *loop, struct watch *watch, uint32_t events,
                           struct error *error);
/* Call this before the descriptor is closed or the watch is freed. */
void loop_unwatch(struct loop *loop, struct watch *watch);

/* Fires once, when clock_monotonic reaches `deadline`. Replaces the timer's earlier deadline. */
void loop_arm(struct loop *loop, struct timer *timer, uint64_t deadline);
void loop_disarm(struct loop *loop, struct timer *timer);

/* Sleeps until something is ready or due, and calls its function. */
MUST_CHECK bool loop_turn(struct loop *loop, struct error *error);
