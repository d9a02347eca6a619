/* Waiting. Times are nanoseconds on time_monotonic. */
#pragma once

#include <poll.h>

#include "guest/micro/lib/list.h"

#define FOREVER UINT64_MAX
/* Reported whether or not they were asked for. */
#define POLL_ALWAYS ((unsigned)(POLLERR | POLLHUP))

/*
 * Results of a system call that a signal cut short; the agent never sees them. The first starts the
 * call again unless a handler without SA_RESTART runs, the second unless any handler runs.
 */
#define ERESTART_CALL 512
#define ERESTART_UNHANDLED 514

struct task;

/* Zeroed, it is empty. */
struct wait_queue {
    struct list waiters;
};

struct waiter {
    struct link link;
    /* Must not sleep. It may leave the queue, but take no other waiter off it. */
    void (*notify)(struct waiter *waiter, unsigned events);
    struct task *task;
    /* The POLL* bits that concern it, since a needless task switch is dear. 0 for all. */
    unsigned wanted;
};

/* A waiter that wakes the current task. */
struct waiter waiter_for_current(unsigned wanted);
void wait_queue_join(struct wait_queue *queue, struct waiter *waiter);
void wait_queue_leave(struct wait_queue *queue, struct waiter *waiter);

/* Notifies those whom `events` concern: the POLL* bits that may have come true, or 0 for any. */
void wait_queue_wake(struct wait_queue *queue, unsigned events);

/*
 * Lets other tasks run until a wake, a signal or the deadline, and returns 0: check again, in a
 * loop. It does not sleep, and returns -ERESTART_CALL, if a signal is waiting or the task is to
 * die (then even after a sleep); or -ETIMEDOUT, if the deadline has passed.
 */
int task_sleep(uint64_t deadline);
void task_wake(struct task *task);

/* time_after for a call's timeout. A call that starts again after a stop keeps its deadline. */
uint64_t call_deadline(uint64_t span);

/* task_sleep, on one queue. The caller keeps the queue alive. */
int wait_for(struct wait_queue *queue, unsigned wanted, uint64_t deadline);
/* The same, for every wake. */
int wait_on(struct wait_queue *queue, uint64_t deadline);
