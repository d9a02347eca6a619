/*
 * Adds entries to a tiled log in a folder. Readers see all of them or none, because the checkpoint
 * is replaced last. The caller keeps other writers out.
 */
#pragma once

#include "attest/tlog/tiles.h"

/* Starts as {0}. */
struct appender {
    struct tiles tiles; /* its head's size counts what has been added */
    /* The tiles at the right edge, which are not yet full. */
    struct buffer bundle;
    struct buffer hashes[TILE_LEVELS];
};

#define AUTO_APPENDER AUTO(appender_release)
void appender_release(struct appender *appender);

/* The head of a log with no entries. */
struct checkpoint appender_empty_head(void);

/* Borrows `folder`. Refuses tiles that are not `head`'s, since going on would sign a fork. */
MUST_CHECK bool appender_open(struct appender *appender, const char *folder,
                              const struct checkpoint *head, struct error *error);

/* At most TILES_MAX_ENTRY bytes. */
MUST_CHECK bool appender_add(struct appender *appender, struct span entry, struct error *error);

/* Signs and publishes the new head, and appends that note to `note`. */
MUST_CHECK bool appender_commit(struct appender *appender, const char *origin,
                                const struct signing_key *key, struct buffer *note,
                                struct error *error);
