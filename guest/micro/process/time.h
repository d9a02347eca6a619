/* Clocks and timers, in nanoseconds. */
#pragma once

#include <sys/time.h>
#include <time.h>

#include "guest/micro/lib/list.h"

#define MICROSECOND UINT64_C(1000)
#define MILLISECOND UINT64_C(1000000)
#define SECOND UINT64_C(1000000000)
/* The unit of clock_t. */
#define CLOCK_TICK (10 * MILLISECOND)

void time_init(uint32_t tsc_khz);
/* On a new machine, whose counter may stand anywhere. */
void time_continue_from(uint64_t monotonic);
void time_set_wall(uint64_t now);

uint64_t time_monotonic(void);
uint64_t time_wall(void);

/* Reads the clock that Linux calls `clock`: 0 or -EINVAL. */
int time_read(int clock, uint64_t *now);

/* The deadline that lies `span` from now, or FOREVER if that is too far to count. */
uint64_t time_after(uint64_t span);
/* The deadline at which `clock`, a valid one, will read `moment`. */
uint64_t time_deadline(int clock, uint64_t moment);
bool deadline_has_passed(uint64_t deadline);
/* The time until `deadline`, or 0. */
uint64_t deadline_left(uint64_t deadline);

struct timespec time_to_timespec(uint64_t time);
struct timeval time_to_timeval(uint64_t time);
/* Neither member may be negative. A span too long to count becomes FOREVER. */
uint64_t time_from_timeval(struct timeval span);
/* 0 or -EINVAL. A time too large to count becomes FOREVER. */
int time_from_timespec(struct timespec spec, uint64_t *time);
/* The same from the agent's memory, or -EFAULT. */
int time_read_timespec(user_address from, uint64_t *time);
int time_write_timespec(user_address to, uint64_t time);

/* Zeroed, it is not armed. */
struct timer {
    struct link link;
    uint64_t deadline;
    void (*expired)(struct timer *timer); /* must not sleep; may arm the timer again */
};

/* Fires once. Replaces the timer's earlier deadline. */
void timer_arm(struct timer *timer, uint64_t deadline);
void timer_disarm(struct timer *timer);
bool timer_is_armed(const struct timer *timer);

/* Fires the timers that are due. */
void timers_run(void);
/* The soonest deadline, or FOREVER. */
uint64_t timers_next(void);
