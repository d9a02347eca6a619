/* Keeping an agent from approving its own calls, or changing what judges them. */
#pragma once

#include "guard/guard.h"

#define SELF_MAX_PLACES 48

/* Starts as {0}, and finds its paths when it first needs them. */
struct self {
    struct self_place {
        struct span path;
        bool is_state; /* else it is rvm's program, or wires a host to it */
    } places[SELF_MAX_PLACES];
    size_t count;
    bool has_wiring;
    struct arena arena;
};

void self_release(struct self *self);

/* The rule that the request breaks, or NULL. There is no exception to these. */
const struct guard_rule *self_objects(struct self *self, const struct request *request);
