/* Which release of a catalog is the one that was asked for, and whether it may be used. */
#pragma once

#include "supply/registry/catalog.h"
#include "supply/registry/name.h"

/* At least one of the first two is given, and all that is given must hold. */
struct choice {
    const struct reference *reference;
    const struct digest *identity;
    const struct key_list *keys; /* with none, the trust store decides... */
    bool is_pinned;              /* ...unless the identity is the operator's own word */
};

/*
 * Refuses a release that is revoked, here or wherever this host has seen it revoked, and a "latest"
 * that is older than one that it has seen.
 */
const struct release *choose_release(const struct catalog *catalog, const struct choice *choice,
                                     struct error *error);
