/* Copying both ways between a socket whose peer is the agent's, and a connection to the host. */
#pragma once

#include "guest/linux/init.h"

enum relay_kind {
    RELAY_TUNNEL, /* TCP, which is reset if the host closes while both ways are open */
    RELAY_HTTP,   /* TCP, for which that is an ordinary end */
    RELAY_CHANNEL /* CHANNEL_SOCKET's, which passes a close on as it is */
};

/* Takes both. `agent` does not block. */
void relay_start(int agent, int host, enum relay_kind kind);

size_t relays_connection_count(void);

/* Whether the host has yet to be sent the end of any of the agent's streams. */
bool relays_are_sending(void);
uint64_t relays_bytes_sent(void);

/* The connections were an earlier machine's: none of them has ended in order. */
void relays_reset(void);
