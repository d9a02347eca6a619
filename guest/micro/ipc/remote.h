/* The sockets that reach the host, at the start and the end of a run. */
#pragma once

#include "guest/abi/channel.h"

void remote_add_loopback(const struct frame_loopback *granted);
void remote_forget_loopbacks(void);
/* Keeps one more of the partition's connections from the agent's sockets, for a granted folder. */
void remote_reserve_connection(void);

/* Sends what was written to the sockets that are still open, and half-closes them. */
void remote_finish_all(void);
