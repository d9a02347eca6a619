/*
 * An evidence folder being written: its files, and when they reach the disk. After a failure to
 * write or sync the log or a file that it vouches for, every call fails with that same error.
 */
#pragma once

#include "support/buffer.h"
#include "support/error.h"

struct store {
    char *path;
    int folder;
    int log;
    uint64_t log_size;
    struct syncer *syncer;
    bool failed;
    struct error failure;
};

/* The folder must be new or empty. Call store_close afterwards, whatever the result. */
MUST_CHECK bool store_open(struct store *store, const char *path, struct error *error);
/* Goes on with a log that was left open, after its first `log_size` bytes. The rest is cut off. */
MUST_CHECK bool store_reopen(struct store *store, const char *path, uint64_t log_size,
                             struct error *error);
void store_close(struct store *store);

/* Adds to the log in one write, and with `wait` syncs it before returning. */
MUST_CHECK bool store_append(struct store *store, struct span line, bool wait, struct error *error);

/* A new file that the log vouches for. It is synced with the next receipt. */
MUST_CHECK bool store_add_vouched(struct store *store, const char *name, struct span bytes,
                                  struct error *error);

/* A new file that verifying can do without, and the folders in its name. It is not synced. */
MUST_CHECK bool store_add_note(struct store *store, const char *name, struct span bytes,
                               struct error *error);

MUST_CHECK bool store_sync(struct store *store, struct error *error);

/*
 * Adds the log's last line, unless that is empty, and the checkpoint, and syncs everything in one
 * group.
 */
MUST_CHECK bool store_finish(struct store *store, struct span line, struct span checkpoint,
                             struct error *error);
