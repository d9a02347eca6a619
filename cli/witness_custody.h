/* Chains of custody, for `rvm witness`. */
#pragma once

#include "attest/custody.h"

/* The file of the chain that `path` stands for, being a container or that file; or else NULL. */
char *witness_custody_file(const char *path);

/*
 * Checks a chain that stands alone. Nothing signs its end, so it is undecidable at best, and this
 * is always false. `sound` counts the links that pass.
 */
MUST_CHECK bool witness_custody_check(const char *file, const struct key_list *keys,
                                      uint64_t *sound, struct error *error);

/* One line for a person, from a link's payload, which need not be sound. */
void witness_custody_print(const cJSON *payload);
