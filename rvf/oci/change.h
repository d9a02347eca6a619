/* Applying one entry of a layer to a tree, as the image specification's layer.md says. */
#pragma once

#include "rvf/oci/libarchive.h"
#include "rvf/tree.h"
#include "support/json.h"

struct changes {
    struct tree *tree;
    unsigned layer;  /* the one being applied, from 1 */
    cJSON *warnings; /* an array */
    size_t cost;     /* of all entries so far, in memory */
    size_t dropped_attributes;
};

bool change_is_whiteout(const char *name);

/* Reads no data. Sets `*file` if the entry makes a regular file, which is left empty. */
MUST_CHECK bool change_apply(struct changes *changes, struct archive_entry *entry,
                             struct tree_node **file, struct error *error);
