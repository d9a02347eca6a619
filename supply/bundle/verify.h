/* All that `rvm verify` does. It executes nothing, and changes nothing in the build. */
#pragma once

#include "crypto/key.h"

/*
 * Checks the build or bundle that is at `path`, or that holds it. `provenance` is NULL, or says
 * where that one's provenance is. Fills the object `result` as rvforge does, and adds lines to the
 * array `warnings`. A fault is of kind ERROR_VERIFICATION, and names the file or the link.
 */
MUST_CHECK bool verify_build(const char *path, const char *provenance, const struct key_list *keys,
                             cJSON *result, cJSON *warnings, struct error *error);
