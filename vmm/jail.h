/*
 * The VMM's jail, which it builds round itself in two steps. Each adds the layers that it built to
 * `in_force`, and fails if the host lacks a required one that is not waived.
 */
#pragma once

#include <linux/filter.h>
#include <sys/types.h>

#include "vmm/jail_layer.h"

struct jail {
    unsigned waived;
    unsigned in_force;
};

/*
 * Ties this process's life to its parent's, and gives up privileges, capabilities, paths and the
 * network. These bind only the caller and its later threads, so call it while there is just one.
 */
MUST_CHECK bool jail_enter(struct jail *jail, pid_t supervisor, struct error *error);

/* Leaves every thread only the system calls of filter/main.c. Any other ends the process. */
MUST_CHECK bool jail_seal(struct jail *jail, struct error *error);

/* Compiled from filter/main.c's table by the build. */
extern const struct sock_fprog jail_filter;
