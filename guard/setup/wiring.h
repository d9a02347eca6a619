/* Making a host call 'rvm hook', and undoing exactly that. */
#pragma once

#include "guard/host.h"

enum wiring_state {
    WIRING_ABSENT,
    WIRING_STALE, /* it calls rvm, but not as this one would have it */
    WIRING_CURRENT,
};

enum wiring_order {
    WIRING_LOOK,
    WIRING_ADD,
    WIRING_REMOVE,
};

/* `found` receives the state before. A file that needs no change is not written. */
MUST_CHECK bool wiring_apply(const struct host *host, enum wiring_order order,
                             enum wiring_state *found, struct error *error);

bool wiring_is_current(const struct host *host);
