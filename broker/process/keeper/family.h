/* The keeper's descendants. It is their subreaper, so none can become anyone else's. */
#pragma once

#include <sys/types.h>

#include "support/base.h"

/* Is this process or thread one of them? */
bool family_has(pid_t pid);

/* Is this process group made of them? Its leader may be gone. */
bool family_has_group(pid_t group);

/* Kills and reaps them all. Stop answering their calls first: then none can leave its group. */
void family_end(void);

/* How many processes and threads count against this user's RLIMIT_NPROC now. */
uint64_t family_count_user_tasks(void);
