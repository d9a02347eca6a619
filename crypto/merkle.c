#include "crypto/merkle.h"

static struct hasher start_with(uint8_t prefix)
{
    struct hasher hasher;
    hasher_start(&hasher);
    hasher_add(&hasher, span_of(&prefix, sizeof prefix));
    return hasher;
}

/* RFC 9162, section 2.1.1: the prefixes keep a leaf from passing for a node. */
enum {
    LEAF_PREFIX = 0x00,
    NODE_PREFIX = 0x01
};

struct digest merkle_leaf(struct span entry)
{
    struct hasher hasher = start_with(LEAF_PREFIX);
    hasher_add(&hasher, entry);
    return hasher_digest(&hasher);
}

struct digest merkle_node(const struct digest *left, const struct digest *right)
{
    struct hasher hasher = start_with(NODE_PREFIX);
    hasher_add(&hasher, span_of(left->bytes, DIGEST_SIZE));
    hasher_add(&hasher, span_of(right->bytes, DIGEST_SIZE));
    return hasher_digest(&hasher);
}

static size_t count_peaks(const struct merkle *tree)
{
    return (size_t)__builtin_popcountll(tree->size);
}

void merkle_add(struct merkle *tree, struct span entry)
{
    size_t count = count_peaks(tree);
    struct digest peak = merkle_leaf(entry);
    /* Subtrees of equal size join, as the carries do when one is added to `size`. */
    for (uint64_t bits = tree->size; bits & 1; bits >>= 1)
        peak = merkle_node(&tree->peaks[--count], &peak);
    tree->peaks[count] = peak;
    tree->size++;
}

struct digest merkle_root(const struct merkle *tree)
{
    size_t count = count_peaks(tree);
    if (count == 0)
        return digest_of(span_of_string(""));
    struct digest root = tree->peaks[--count];
    while (count > 0)
        root = merkle_node(&tree->peaks[--count], &root);
    return root;
}
