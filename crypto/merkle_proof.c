/*
 * Both kinds of proof follow one path down from the root, towards the last entry of a prefix, and
 * list the subtrees beside it. Provers and checkers take that path from the same function.
 */
#include "crypto/merkle_proof.h"

struct range {
    uint64_t first;
    uint64_t count;
};

struct path {
    struct range end;
    struct range beside[MERKLE_MAX_PROOF - 1]; /* from the root down */
    size_t count;
};

/* The largest power of two below `count`, which is at least 2. */
static uint64_t split_of(uint64_t count)
{
    return UINT64_C(1) << (63 - __builtin_clzll(count - 1));
}

enum path_goal {
    TO_LEAF,
    TO_PREFIX_END /* the largest subtree that ends with the entry */
};

static struct path descend(uint64_t size, uint64_t index, enum path_goal goal)
{
    struct path path = {.end = {0, size}};
    while (path.end.count > 1 &&
           (goal == TO_LEAF || path.end.first + path.end.count != index + 1)) {
        struct range left = {path.end.first, split_of(path.end.count)};
        struct range right = {left.first + left.count, path.end.count - left.count};
        path.beside[path.count++] = index < right.first ? right : left;
        path.end = index < right.first ? left : right;
    }
    return path;
}

static bool hash_range(struct merkle_store *store, struct range range, struct digest *root,
                       struct error *error)
{
    if ((range.count & (range.count - 1)) == 0)
        return store->subtree(store, range.first, (unsigned)__builtin_ctzll(range.count), root,
                              error);
    uint64_t split = split_of(range.count);
    struct digest left;
    struct digest right;
    if (!hash_range(store, (struct range){range.first, split}, &left, error) ||
        !hash_range(store, (struct range){range.first + split, range.count - split}, &right, error))
        return false;
    *root = merkle_node(&left, &right);
    return true;
}

bool merkle_root_at(struct merkle_store *store, uint64_t size, struct digest *root,
                    struct error *error)
{
    *root = merkle_root(&(struct merkle){0});
    return size == 0 || hash_range(store, (struct range){0, size}, root, error);
}

static bool add_beside(struct merkle_store *store, const struct path *path,
                       struct merkle_proof *proof, struct error *error)
{
    for (size_t i = path->count; i-- > 0;) {
        if (!hash_range(store, path->beside[i], &proof->hashes[proof->count++], error))
            return false;
    }
    return true;
}

bool merkle_prove_inclusion(struct merkle_store *store, uint64_t index, uint64_t size,
                            struct merkle_proof *proof, struct error *error)
{
    INVARIANT(index < size);
    struct path path = descend(size, index, TO_LEAF);
    return add_beside(store, &path, proof, error);
}

bool merkle_prove_consistency(struct merkle_store *store, uint64_t old_size, uint64_t size,
                              struct merkle_proof *proof, struct error *error)
{
    INVARIANT(old_size <= size);
    if (old_size == 0)
        return true;
    struct path path = descend(size, old_size - 1, TO_PREFIX_END);
    /* A subtree that is the whole old tree is left out: the checker has its root. */
    if (path.end.first > 0 && !hash_range(store, path.end, &proof->hashes[proof->count++], error))
        return false;
    return add_beside(store, &path, proof, error);
}

struct roots {
    struct digest whole;
    struct digest prefix; /* of the entries up to the path's end */
};

static struct roots climb(const struct path *path, const struct digest *end,
                          const struct digest *beside)
{
    struct roots roots = {*end, *end};
    for (size_t i = path->count; i-- > 0; beside++) {
        if (path->beside[i].first < path->end.first) {
            roots.whole = merkle_node(beside, &roots.whole);
            roots.prefix = merkle_node(beside, &roots.prefix);
        } else {
            roots.whole = merkle_node(&roots.whole, beside);
        }
    }
    return roots;
}

bool merkle_includes(uint64_t size, const struct digest *root, uint64_t index, struct span entry,
                     const struct merkle_proof *proof)
{
    if (index >= size)
        return false;
    struct path path = descend(size, index, TO_LEAF);
    if (proof->count != path.count)
        return false;
    struct digest leaf = merkle_leaf(entry);
    struct roots roots = climb(&path, &leaf, proof->hashes);
    return digest_equal(&roots.whole, root);
}

bool merkle_extends(uint64_t size, const struct digest *root, uint64_t old_size,
                    const struct digest *old_root, const struct merkle_proof *proof)
{
    if (old_size > size)
        return false;
    if (old_size == 0) {
        struct digest empty = merkle_root(&(struct merkle){0});
        return proof->count == 0 && digest_equal(old_root, &empty) &&
               (size > 0 || digest_equal(root, &empty));
    }
    struct path path = descend(size, old_size - 1, TO_PREFIX_END);
    size_t opening = path.end.first > 0;
    if (proof->count != opening + path.count)
        return false;
    struct roots roots = climb(&path, opening ? proof->hashes : old_root, &proof->hashes[opening]);
    return digest_equal(&roots.whole, root) && digest_equal(&roots.prefix, old_root);
}
