/*
 * Writes a tree as an uncompressed EROFS image. Equal trees give equal images.
 *
 * Each regular file starts on a block of its own and is padded with zeros, so a guest maps its
 * pages as they lie. Inodes, folders and symlinks come first and together, so that resolving a path
 * touches few pages.
 */
#pragma once

#include "rvf/tree.h"

#define EROFS_BLOCK 4096

/* Whether an extended attribute is in one of Linux's namespaces. */
bool erofs_knows_attribute(const char *name);

/* An image but for its regular files' bytes, which stay in the tree. Starts as {0}. */
struct erofs_draft {
    struct buffer head;
    const struct tree_node **files; /* in the order in which they follow the head */
    size_t file_count;
    uint64_t length; /* of the whole image */
};

#define AUTO_EROFS_DRAFT AUTO(erofs_draft_release)
void erofs_draft_release(struct erofs_draft *draft);

/* Fails only for an extended attribute that EROFS cannot hold. */
MUST_CHECK bool erofs_draft(struct erofs_draft *draft, const struct tree *tree,
                            struct error *error);
MUST_CHECK bool erofs_pour(const struct erofs_draft *draft, struct sink sink, struct error *error);
