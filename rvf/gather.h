/*
 * Reads the host's files into a tree. Of each it keeps the type, the permissions and the content:
 * no time, owner or extended attribute. Beneath a path that it is given, it follows no symlink.
 */
#pragma once

#include "crypto/key.h"
#include "rvf/tree.h"

/* What must not be sealed in by accident. A file that holds any private key of ours is left out. */
struct exclusions {
    const struct signing_key *key; /* or NULL */
    const char *output;            /* the container that is about to be replaced, or NULL */
    cJSON *warnings;               /* an array, which gets a line for each thing left out */
    const char *chain;             /* the output's chain of custody, or NULL */
};

/* Starts as {0}. */
struct gatherer {
    struct tree tree;
    struct exclusions exclusions;
    struct stat output;  /* zeroed if there is none */
    struct stat chain;   /* the same */
    void *hard_links;    /* a search tree of the files seen so far that have several names */
    uint64_t size;       /* an estimate of what is held in memory, which bounds the work */
    uint64_t max_size;   /* gather_start sets it, in whole GiB */
    uint64_t on_disk;    /* the size of the files that are not */
    bool leaves_on_disk; /* gather_path holds only a few small files: see tree_node's `on_disk` */
    bool over_base;      /* the tree will lie over a base's, whose folders it must not hide */
};

#define AUTO_GATHERER AUTO(gather_release)
void gather_start(struct gatherer *gatherer, const struct exclusions *exclusions);
void gather_release(struct gatherer *gatherer);

/*
 * Merges a folder into the tree at the absolute `guest_path`, or puts a file there (or in there, if
 * that ends with a slash). A later file replaces an earlier one, but never a folder.
 */
MUST_CHECK bool gather_path(struct gatherer *gatherer, const char *host_path,
                            const char *guest_path, struct error *error);

/* For files that come from elsewhere: the limit of size, and whether one must be left out. */
MUST_CHECK bool gather_make_room(struct gatherer *gatherer, uint64_t file_size, const char *name,
                                 struct error *error);
bool gather_holds_key(const struct gatherer *gatherer, struct span content);

/* One regular file, in no folder yet. Being asked for by name, an excluded one is an error. */
struct tree_node *gather_file(struct gatherer *gatherer, const char *path, struct error *error);

/* Frees the content of what gather_file gave, if it is not wanted after all. */
void gather_discard(struct gatherer *gatherer, struct tree_node *node);
