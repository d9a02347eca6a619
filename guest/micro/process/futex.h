/* Futexes, as the end of a task needs them. */
#pragma once

#include "guest/micro/lib/base.h"

void futex_wake_one(user_address address);

/* Marks each robust lock that the current task holds as having lost its owner. */
void futex_release_robust_list(void);
