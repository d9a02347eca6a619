/* All that `rvm build` does. It executes nothing. */
#pragma once

#include "supply/bundle/target.h"

struct build_order {
    const char *container;
    const char *out;
    const struct signing_key *key;
    const char *key_file;
    bool targets[TARGET_COUNT];
    bool is_thin;
    const char *registry; /* where a thin build points, or NULL */
    const char *base;     /* FILE or NAME, or NULL */
    const char *package;  /* or NULL */
    bool allow_unsigned;
    bool force;
};

/* Fills the object `result` as rvforge does, and adds lines to the array `warnings`. */
MUST_CHECK bool build_bundles(const struct build_order *order, cJSON *result, cJSON *warnings,
                              struct error *error);
