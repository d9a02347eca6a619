/*
 * The VMM's jail, which it builds round itself in two steps. Each adds the layers that it built to
 * `in_force`, and fails if the host lacks a required one that is not waived.
 */
#pragma once

#include <linux/filter.h>
#include <sys/types.h>

#include "vmm/jail_layer.h"

/* Newer than the Landlock headers that we build with. */
#define JAIL_ACCESS_DEVICE_IOCTL (UINT64_C(1) << 15)

/* In a filter, this stands for the pid of the process that takes it on. */
#define JAIL_OWN_PID 0x7fffa11dU

struct jail_path {
    const char *path; /* passed over if it is not there */
    uint64_t access;  /* LANDLOCK_ACCESS_FS_ */
};

struct jail {
    unsigned waived;
    unsigned in_force;
    const struct jail_path *paths; /* all that stays within reach: none for the VMM */
    size_t path_count;
    bool keeps_network;
};

/* The first step of a program that a supervisor has run from a descriptor. */
void jail_settle_in(const char *name);

/*
 * Ties this process's life to its parent's, and gives up privileges, capabilities, paths and the
 * network. These bind only the caller and its later threads, so call it while there is just one.
 */
MUST_CHECK bool jail_enter(struct jail *jail, pid_t supervisor, struct error *error);

/* The first of those, alone. */
MUST_CHECK bool jail_die_with(pid_t supervisor, struct error *error);

/* Leaves every thread only the system calls of filter/main.c. Any other ends the process. */
MUST_CHECK bool jail_seal(struct jail *jail, struct error *error);

/* The same with another filter. */
MUST_CHECK bool jail_seal_with(struct jail *jail, const struct sock_fprog *filter,
                               struct error *error);

bool jail_has_landlock(void);
bool jail_has_seccomp(void);

/* Compiled by the build from the tables in filter/. */
extern const struct sock_fprog jail_filter;
extern const struct sock_fprog jail_back_end_filter;
extern const struct sock_fprog jail_qemu_filter;
