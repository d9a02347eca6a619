/* Inclusion and consistency proofs in the Merkle tree of RFC 9162, section 2.1. */
#pragma once

#include "crypto/merkle.h"
#include "support/error.h"

#define MERKLE_MAX_PROOF 65

/* From the leaves upwards. Starts as {0}. */
struct merkle_proof {
    struct digest hashes[MERKLE_MAX_PROOF];
    size_t count;
};

/* Where a tree's hashes are kept. `subtree` gives the root over 2^height entries from `first`. */
struct merkle_store {
    bool (*subtree)(struct merkle_store *store, uint64_t first, unsigned height,
                    struct digest *root, struct error *error);
};

/* The root of the tree of the first `size` entries. */
MUST_CHECK bool merkle_root_at(struct merkle_store *store, uint64_t size, struct digest *root,
                               struct error *error);

/* index < size. */
MUST_CHECK bool merkle_prove_inclusion(struct merkle_store *store, uint64_t index, uint64_t size,
                                       struct merkle_proof *proof, struct error *error);
/* old_size <= size. */
MUST_CHECK bool merkle_prove_consistency(struct merkle_store *store, uint64_t old_size,
                                         uint64_t size, struct merkle_proof *proof,
                                         struct error *error);

/* These take any sizes and any proof. */
MUST_CHECK bool merkle_includes(uint64_t size, const struct digest *root, uint64_t index,
                                struct span entry, const struct merkle_proof *proof);
MUST_CHECK bool merkle_extends(uint64_t size, const struct digest *root, uint64_t old_size,
                               const struct digest *old_root, const struct merkle_proof *proof);
