/* Further commands: see guest/abi/exec.h. */
#pragma once

#include "guest/linux/init.h"

/* For FRAME_EXEC, whose body is `number`. */
void commands_start(struct span number);

/* The session of the command that is the process `id`, or NULL. */
struct session *commands_find(pid_t id);
