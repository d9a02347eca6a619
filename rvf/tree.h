/* A filesystem in memory, from which a root layer is written. */
#pragma once

#include <sys/stat.h>

#include "rvf/host_file.h"

#define TREE_MAX_SYMLINKS 40 /* followed in one path, as in Linux */
#define TREE_MAX_DEPTH 256

/* A new node's time, in seconds: the start of 2000, late enough for a ZIP archive to hold. */
#define TREE_TIME 946684800

struct tree_entry {
    char *name;
    struct tree_node *node;
    unsigned layer; /* for whoever merges layers: the last that made or changed it */
};

struct tree_attribute {
    char *name;
    struct buffer value;
};

/* An inode. Entries that share one are hard links; a folder is in only one. */
struct tree_node {
    mode_t mode;
    uid_t owner;
    gid_t group;
    dev_t device;
    struct timespec modified;
    struct buffer content;             /* a file's bytes, or a symlink's target */
    struct host_file *on_disk;         /* or NULL; holds a file's bytes in place of `content` */
    struct tree_attribute *attributes; /* in the order of their names */
    size_t attribute_count;

    struct tree_node *parent;   /* of a folder; the root is its own */
    struct tree_entry *entries; /* in the order of their names' bytes */
    size_t entry_count;
    bool defers_order; /* see tree_defer_order */
    size_t late_count; /* then this many entries at the end are in an order of their own */

    size_t number; /* below the tree's node_count */
    struct tree_node *older;
};

/* Starts as {0}. It owns every node that was made for it, linked or not. */
struct tree {
    struct tree_node *root;
    struct tree_node *newest;
    size_t node_count;
    bool defers_order;
    uint64_t
        steps; /* the parts of all paths followed so far, for those who must bound their work */
};

#define AUTO_TREE AUTO(tree_release)
void tree_release(struct tree *tree);

/* Gives the tree an empty root. */
void tree_start(struct tree *tree);

/* These belong to root, and are in no folder yet. */
struct tree_node *tree_new_node(struct tree *tree, mode_t mode);
struct tree_node *tree_new_symlink(struct tree *tree, const char *target);

/* The content, wherever it is. */
uint64_t tree_size(const struct tree_node *node);
MUST_CHECK bool tree_pour(const struct tree_node *node, struct sink sink, struct error *error);

/* Adds an extended attribute, or replaces the one of that name. */
void tree_set_attribute(struct tree_node *node, const char *name, struct span value);
void tree_clear_attributes(struct tree_node *node);

/* Whether a folder's entry can have this name. */
bool tree_is_name(const char *name);

/* Puts `node` in `folder`, in place of whatever had that name. The name is a valid one. */
void tree_link(struct tree_node *folder, const char *name, struct tree_node *node);

/*
 * For linking many names that come in any order, without moving half of a folder for each. Until
 * tree_restore_order, every function here works, but `entries` may be out of order.
 */
void tree_defer_order(struct tree *tree);
void tree_restore_order(struct tree *tree);

void tree_unlink(struct tree_node *folder, struct tree_entry *entry);

/* Unlinks the entries that `keeps` is false for. A node that is no folder has none. */
void tree_keep(struct tree_node *folder, bool (*keeps)(struct tree_entry *entry, void *owner),
               void *owner);

/* NULL if there is none. These follow no symlink. An entry moves when its folder changes. */
struct tree_entry *tree_entry(const struct tree_node *folder, const char *name);
struct tree_node *tree_child(const struct tree_node *folder, const char *name);

/*
 * These two resolve `path` from `folder` as a process whose root is the tree's would, so no symlink
 * or ".." leads out of the tree. The first gives NULL where there is nothing.
 */
struct tree_node *tree_find(struct tree *tree, struct tree_node *folder, const char *path);
struct tree_node *tree_make_folders(struct tree *tree, struct tree_node *folder, const char *path,
                                    struct error *error);

/* Links `node` at an absolute `path`, making the folders that lead there. Replaces no folder. */
MUST_CHECK bool tree_place(struct tree *tree, const char *path, struct tree_node *node,
                           struct error *error);
