/*
 * Which core does what, for the first milliseconds of a launch. A scheduler may queue a new thread
 * or process behind a busy one for longer than its work takes, while another core is idle. All of
 * this is advice: where the host refuses it, the work is only slower.
 */
#pragma once

#include <sched.h>

#include "support/base.h"

/* Those that the caller may run on: at least one. */
size_t cores_count(void);

/* The same, less the one that it is on. False if that leaves none. */
MUST_CHECK bool cores_find_others(cpu_set_t *others);

struct cores_hold {
    bool is_held;
    cpu_set_t others;
    cpu_set_t all;
};

/* Keeps the caller on its core, and with it the child that it starts and waits for. */
struct cores_hold cores_hold(void);

/*
 * Moves `child`, unless that is 0, to another core, and lets both run wherever the caller could
 * before; a cpuset that grows later adds none to those. Until then the child must start no thread
 * or process, which would stay confined.
 */
void cores_let_go(const struct cores_hold *hold, pid_t child);
