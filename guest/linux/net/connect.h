/* Carrying the agent's TCP connects to the gate. */
#pragma once

#include "guest/linux/init.h"

/* Once the outside is open. */
void connect_open(void);

/* For FRAME_LOOPBACK. */
void connect_add_loopback(struct reader *fields);
void connect_forget_loopbacks(void);

/* Whether the agent may have one more connection to the host. */
bool connect_has_room(void);
