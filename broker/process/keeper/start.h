/*
 * Making the program's first process: it builds the jail round itself, then executes the program.
 */
#pragma once

#include <sys/types.h>

#include "broker/process/order.h"

struct started {
    pid_t pid;
    int listener; /* -1 without seccomp */
};

/* Returns once the program runs. After a failure there may be a process left to end. */
MUST_CHECK bool start_program(struct keeper_order *order, struct started *started,
                              struct error *error);
