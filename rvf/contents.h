/*
 * The files that containers show to a guest, for the verbs that look without running anything. A
 * layer is hostile. It is read by the micro guest's own reader, in time and memory that its size
 * bounds.
 */
#pragma once

#include "rvf/container.h"
#include "rvf/tree.h"

/* Where a guest has the payloads that are files. */
#define CONTENTS_PAYLOAD_FOLDER "/agent"

/* Starts as {0}, and borrows its containers. Only a symlink's content is in the tree. */
struct contents {
    struct tree tree;
    struct contents_file *files; /* by the node's number */
    size_t file_count;
};

/* A regular file's bytes. Those of a layer that rvm did not write may lie in two places. */
struct contents_file {
    const struct image *image;
    struct span bytes;
    struct span tail;
};

#define AUTO_CONTENTS AUTO(contents_release)
void contents_release(struct contents *contents);

/* Lays a parsed container's root layer and files over what is there: so a base comes first. */
MUST_CHECK bool contents_add(struct contents *contents, const struct container *container,
                             struct error *error);

const struct contents_file *contents_file(const struct contents *contents,
                                          const struct tree_node *node);

/* Of a regular file. */
struct digest contents_digest(const struct contents *contents, const struct tree_node *node);

/* All of a regular file in one piece, which is put together in `room` if need be. */
struct span contents_bytes(const struct contents *contents, const struct tree_node *node,
                           struct buffer *room);
