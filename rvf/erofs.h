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

/* `image` starts empty. Fails only for an extended attribute that EROFS cannot hold. */
MUST_CHECK bool erofs_write(struct buffer *image, const struct tree *tree, struct error *error);
