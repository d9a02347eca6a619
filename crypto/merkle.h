/* The Merkle tree of RFC 9162, over entries that arrive one at a time. */
#pragma once

#include "crypto/digest.h"

/* Starts as {0}. */
struct merkle {
    uint64_t size;
    /* The roots of the full subtrees, largest first: one for each bit that is set in `size`. */
    struct digest peaks[64];
};

void merkle_add(struct merkle *tree, struct span entry);
struct digest merkle_root(const struct merkle *tree);

struct digest merkle_leaf(struct span entry);
struct digest merkle_node(const struct digest *left, const struct digest *right);
