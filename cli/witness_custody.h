/* Chains of custody, for `rvm witness`. */
#pragma once

#include "attest/custody.h"

/* Whether `path` is a container, or a file of its chain. */
bool witness_custody_is_at(const char *path);

/* The unchecked chain of either, which is not empty. A container gives its `identity` too. */
struct found_custody {
    struct buffer text;
    bool has_identity;
    struct digest identity;
};
void found_custody_release(struct found_custody *found);
MUST_CHECK bool witness_custody_read(const char *path, struct found_custody *found,
                                     struct error *error);

/*
 * Checks a chain that stands alone. Nothing signs its end, so it is undecidable at best, and this
 * is always false. `sound` counts the links that pass.
 */
MUST_CHECK bool witness_custody_check(const char *path, const struct key_list *keys,
                                      uint64_t *sound, struct error *error);
