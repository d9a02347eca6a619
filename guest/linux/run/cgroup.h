/* The agent's processes have a cgroup of their own, so that they can be stopped unawares. */
#pragma once

#include "guest/linux/init.h"

#define CGROUP_MOUNT "/sys/fs/cgroup"

void cgroup_open(void);
/* For a new process. */
int cgroup_join(void);

/* Stops the processes of every cgroup but the root. EBUSY if one runs on at `deadline`. */
int cgroup_freeze(uint64_t deadline);
/* Undoes that, even if it failed. What the agent itself had frozen stays so. */
void cgroup_thaw(void);
