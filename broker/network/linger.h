/* What the agent wrote just before it ended still reaches its server, as it would on Linux. */
#pragma once

#include "broker/connection.h"

/* Starts as {0}. */
struct linger_state {
    struct timer timer;
    struct broker *broker; /* while the session is paused */
    uint64_t delivered;
    uint64_t give_up_at;
};

/*
 * For the guest's exit frame, before which it has ended all that it sends. True if that is still on
 * its way: the session is then paused, and will be served the frame again.
 */
bool linger_holds_exit(struct broker *broker);

/* Lets a paused session go on, to look again. */
void linger_resume(struct linger_state *linger);
