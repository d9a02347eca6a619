#include "vmm/jail_layer.h"

#include <string.h>

static const char *const names[JAIL_LAYER_COUNT] = {
    "no-new-privileges", "no-capabilities", "landlock",
    "landlock-network",  "landlock-scope",  "seccomp",
};

const char *jail_layer_name(enum jail_layer layer)
{
    INVARIANT(__builtin_popcount(layer) == 1 && (layer & JAIL_ALL));
    return names[__builtin_ctz(layer)];
}

bool jail_layer_waive(const char *name, unsigned *waived, struct error *error)
{
    for (unsigned i = 0; i < JAIL_LAYER_COUNT; i++) {
        if ((JAIL_WAIVABLE & (1U << i)) && strcmp(name, names[i]) == 0) {
            *waived |= 1U << i;
            return true;
        }
    }
    return fail(error, ERROR_USAGE,
                "'%s' is not a layer of the jail that can be waived; name landlock or seccomp",
                name);
}
