/* The layers of the VMM's jail, by the names that `--waive` and the attestation report use. */
#pragma once

#include "support/error.h"

/* Bits of a set. */
enum jail_layer {
    JAIL_NO_NEW_PRIVILEGES = 1 << 0,
    JAIL_NO_CAPABILITIES = 1 << 1,
    JAIL_LANDLOCK = 1 << 2,
    JAIL_LANDLOCK_NETWORK = 1 << 3,
    JAIL_LANDLOCK_SCOPE = 1 << 4,
    JAIL_SECCOMP = 1 << 5,
};

#define JAIL_LAYER_COUNT 6
#define JAIL_ALL ((1U << JAIL_LAYER_COUNT) - 1)

/* These refuse the launch where the host lacks them, unless waived. A waived layer is still built
 * where it can be. The rest of Landlock comes with newer kernels, and is only reported. */
#define JAIL_WAIVABLE (JAIL_LANDLOCK | JAIL_SECCOMP)
#define JAIL_REQUIRED (JAIL_NO_NEW_PRIVILEGES | JAIL_NO_CAPABILITIES | JAIL_WAIVABLE)

/* Of one bit, such as 1 << i for i below JAIL_LAYER_COUNT. */
const char *jail_layer_name(enum jail_layer layer);

/* Adds the layer that `--waive NAME` names to `waived`. */
MUST_CHECK bool jail_layer_waive(const char *name, unsigned *waived, struct error *error);
