/*
 * A broker that has no guest, loop or witness, and starts nothing. It is there for each service's
 * `foresee`, which completes a request as the service would put it to the gate.
 */
#pragma once

#include "broker/state.h"

/* Starts as {0}, and must not move. */
struct rehearsal {
    struct broker broker;
    struct connection asker;
};

/*
 * Of the options it takes the gate, the services, the folders and the roots. It fails where
 * broker_open would refuse the launch for those.
 */
MUST_CHECK bool rehearsal_open(struct rehearsal *rehearsal, const struct broker_options *options,
                               struct error *error);

#define AUTO_REHEARSAL AUTO(rehearsal_release)
void rehearsal_release(struct rehearsal *rehearsal);
