/* What the kernel kills for want of memory. Only its log tells that from any other SIGKILL. */
#pragma once

#include "guest/linux/init.h"

/* The kernel logs a kill before its victim can be waited for. */
void kills_watch(void (*on_kill)(pid_t id, struct span name));
/* Reports those that the loop has not come to yet. */
void kills_catch_up(void);
