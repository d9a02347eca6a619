/*
 * The numbers by which a guest knows files. A granted folder may span devices, so the top bits of a
 * qid's path stand for a device together with the top bits of an inode number.
 */
#pragma once

#include "broker/files/identity.h"
#include "support/buffer.h"

/* Starts as {0}. */
struct qid_map {
    struct identity *prefixes;
    size_t count;
};

void qid_map_release(struct qid_map *map);

/* Returns 0, or EOVERFLOW once the map is full. */
MUST_CHECK int qid_put(struct buffer *out, struct qid_map *map, const struct stat *status);
