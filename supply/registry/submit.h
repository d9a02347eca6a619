/* Changing a registry's folder. Its checkpoint is replaced last, so readers see all or nothing. */
#pragma once

#include <sys/types.h>

#include "rvf/container.h"
#include "supply/registry/catalog.h"
#include "supply/registry/name.h"

/* Starts as {0}. While it is open, others who would change that registry wait. */
struct desk {
    struct source source;
    int lock;
    mode_t own_mask; /* the umask, which the folder's mode replaces meanwhile */
    struct catalog catalog;
};

#define AUTO_DESK AUTO(desk_release)
void desk_release(struct desk *desk);

/* What is in the registry afterwards. It points into the desk. */
struct submitted {
    const struct release *release;
    const struct release *predecessor; /* or NULL */
    struct digest link;                /* of the chain of custody, if a release was added */
    bool was_there;                    /* the log already said so, and has not grown */
};

/*
 * `container` was verified as signed by `key`, and `base` is its base or NULL. Doing it again only
 * mends the files, so that is how an interrupted one is finished.
 */
MUST_CHECK bool submit(struct desk *desk, const char *place, const struct container *container,
                       const struct container *base, const struct signing_key *key,
                       struct submitted *submitted, struct error *error);

MUST_CHECK bool submit_revocation(struct desk *desk, const char *place,
                                  const struct reference *reference, const char *reason,
                                  const struct signing_key *key, struct submitted *submitted,
                                  struct error *error);
