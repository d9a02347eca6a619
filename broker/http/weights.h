/* A local model's manifest, and the weights that it stands for. */
#pragma once

#include "rvf/image.h"
#include "support/json.h"

/* Starts as {0}. */
struct weights {
    char *manifest_path;
    char *path;
    uint64_t size;
    struct digest sha256;
    struct image image; /* once they are checked */
};

/* Reads `manifest_path`, which the caller has set, and adds what it says to `measured`. */
MUST_CHECK bool weights_read_manifest(struct weights *weights, cJSON *measured,
                                      struct error *error);

/* Checks the sealed copy, not the file, so no later change to the file matters. */
MUST_CHECK bool weights_load(struct weights *weights, struct error *error);

void weights_release(struct weights *weights);
