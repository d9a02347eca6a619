/*
 * An archive: a folder as one string of bytes, for an agent's persistent state. It keeps files with
 * their holes, folders, symbolic and hard links, permissions and times of change.
 * docs/reference/state.md gives the bytes.
 */
#pragma once

#include "rvf/tree.h"

#define ARCHIVE_MAGIC "rvmfiles"
#define ARCHIVE_VERSION 1

/* A record's mode, if it is another name for an earlier one. */
#define ARCHIVE_HARD_LINK 0
#define ARCHIVE_PERMISSIONS (ACCESSPERMS | S_ISVTX)

/* Of a folder that nothing changes meanwhile. Equal folders give equal bytes. */
MUST_CHECK bool archive_put_folder(struct buffer *out, int folder, struct error *error);

/* Every time is TREE_TIME, as in a root layer. */
MUST_CHECK bool archive_put_tree(struct buffer *out, const struct tree *tree, struct error *error);

/*
 * Fills an empty folder. The archive may be hostile: nothing is made outside the folder, and no
 * symbolic link is followed. The error's code is ENOSPC if it does not fit.
 */
MUST_CHECK bool archive_unpack(struct span archive, int folder, struct error *error);
