/* What the host's processes use, as its kernel counts it. */
#pragma once

#include <sys/types.h>

#include "support/base.h"

/* Starts as {0}. */
struct usage {
    uint64_t memory; /* resident bytes, so a page that processes share counts for each */
    uint64_t cpu;    /* nanoseconds */
};

/* Adds this process's, or an unreaped child's. One that has ended adds nothing. */
void usage_add(struct usage *usage, pid_t pid);
