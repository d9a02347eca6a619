/* Where each name is in an array that its owner keeps, found in logarithmic time. */
#pragma once

#include "support/buffer.h"

/* Starts as {0}. A name is any bytes, and is copied. */
struct name_index {
    void *root;
};

void name_index_release(struct name_index *index);

/* The place that `name` already has, or else `place`, which it has from now on. */
size_t name_index_add(struct name_index *index, struct span name, size_t place);

MUST_CHECK bool name_index_find(const struct name_index *index, struct span name, size_t *place);
