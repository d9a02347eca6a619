/* Further commands, which the operator runs beside the agent: see guest/abi/exec.h. */
#pragma once

#include "guest/abi/channel.h"

struct process;

/* Makes the process, which then asks the host what it is to run. */
void command_start(uint32_t number);

/* Acts on the frames of every command's session, and on its end. */
void commands_poll(void);

/* Reports the end of `process`, if it is a command. */
void command_end(const struct process *process, struct frame_exit exit);
