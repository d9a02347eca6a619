/* What the launch's description tells the sockets that reach the host. */
#pragma once

#include "guest/abi/channel.h"

void remote_add_loopback(const struct frame_loopback *granted);
/* Keeps one more of the partition's connections from the agent's sockets, for a granted folder. */
void remote_reserve_connection(void);
