/* All of the agent's ways to the host: its connects, the name server, and CHANNEL_SOCKET. */
#pragma once

/* In the agent's root, before its first process. */
void network_open(void);
