/* A transparency log as C2SP tlog-tiles lays it out, being read. Its files may come from anyone. */
#pragma once

#include "attest/checkpoint.h"
#include "crypto/merkle_proof.h"

#define TILES_CHECKPOINT_FILE "checkpoint"
#define TILES_MAX_ENTRY UINT16_MAX
#define TILE_HEIGHT 8
#define TILE_WIDTH 256
#define TILE_LEVELS 8
/* As a tile's level: the bundle of the entries themselves. */
#define TILE_ENTRIES (-1)

struct tiles;

/* Appends the file `name` of the log. One that is absent is ERROR_NOT_FOUND. */
typedef bool tiles_fetcher(const struct tiles *tiles, const char *name, size_t limit,
                           struct buffer *out, struct error *error);

/* Made by tiles_in. It owns nothing. */
struct tiles {
    struct merkle_store store; /* for proofs, which only merkle_proof.h's checks make believable */
    const char *place;
    tiles_fetcher *fetch; /* reads from the folder `place`, unless the caller sets another */
    struct checkpoint head;
};

/* `head` is from a checkpoint whose signature the caller has checked. */
struct tiles tiles_in(const char *place, const struct checkpoint *head);

/* "tile/0/x001/234.p/56". The caller frees it. */
char *tile_name(int level, uint64_t index, unsigned width);

/* The hashes or entries that the head has in this tile, which may be none. */
MUST_CHECK bool tiles_read(const struct tiles *tiles, int level, uint64_t index, struct buffer *out,
                           struct error *error);

/* The root over 2^n hashes that lie side by side. */
struct digest tile_root(struct span hashes);

/* Checks that the head extends `old`, another head of this log. Errors are as in finding.h. */
MUST_CHECK bool tiles_check_extends(struct tiles *tiles, const struct checkpoint *old,
                                    struct error *error);

/*
 * Calls `visit` on each entry in order, until one fails. They are known to be the head's only once
 * this has returned true.
 */
typedef bool tiles_visitor(void *context, uint64_t index, struct span entry, struct error *error);
MUST_CHECK bool tiles_each_entry(const struct tiles *tiles, tiles_visitor *visit, void *context,
                                 struct error *error);
