/* Waiting for some poll events and not for others, since a needless task switch is dear. */
#pragma once

#include <sys/time.h>

#include "guest/micro/fs/file.h"

#define POLL_READABLE ((unsigned)(POLLIN | POLLRDNORM))
#define POLL_WRITABLE ((unsigned)(POLLOUT | POLLWRNORM))
/* Reported whether or not they were asked for. */
#define POLL_ALWAYS ((unsigned)(POLLERR | POLLHUP))

struct event_waiter {
    struct waiter waiter;
    unsigned wanted;
};

/* Whether a wake for `events` matters to someone who waits for `wanted`. */
bool events_concern(unsigned events, unsigned wanted);

/* Until it leaves `queue`, the waiter wakes the current task for what concerns `wanted`. */
void events_join(struct wait_queue *queue, struct event_waiter *waiter, unsigned wanted);

/* As wait_on, for what concerns `wanted`. */
int events_wait(struct wait_queue *queue, unsigned wanted, uint64_t deadline);
/* One wait of a read or a write: -EAGAIN at once if the file does not block. */
int events_block(struct file *file, unsigned wanted);

/* The POLL* bits that are true of any file now. */
unsigned events_of(struct file *file);

/* The deadline for poll's kind of timeout, where a negative one means none. */
uint64_t deadline_in_milliseconds(int timeout);
/* The same for a struct timespec, where a null one means none. 0, -EFAULT or -EINVAL. */
int deadline_in_timespec(user_address timeout, uint64_t *deadline);
bool deadline_has_passed(uint64_t deadline);
/* The time until `deadline`, or 0. */
uint64_t deadline_left(uint64_t deadline);

/* Neither member may be negative. A span too long to count becomes FOREVER. */
uint64_t span_of_timeval(struct timeval span);

/*
 * Gives both files a number and stores the two at `numbers`, or does neither. Takes over the
 * caller's references either way.
 */
int install_pair(struct file *first, struct file *second, bool close_on_exec, user_address numbers);
