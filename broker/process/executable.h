/*
 * A program's file, held open from the moment it is hashed, so that what was hashed is what runs.
 */
#pragma once

#include <sys/stat.h>

#include "crypto/digest.h"
#include "support/error.h"

struct executable {
    char *path;
    int fd;
    bool is_script;
    struct digest sha256;

    struct stat hashed_as; /* when the latest pass over it began */
    struct hasher hasher;
    off_t hashed_bytes;
    bool is_hashing;
    bool has_changed;
};

/* `name` is a path if it holds a slash, and else is sought on SYSTEM_PATH. Hashes all of it. */
MUST_CHECK bool executable_open(struct executable *executable, const char *name,
                                struct error *error);

/* Also after executable_open has failed, or for {0}. */
void executable_close(struct executable *executable);

enum executable_state {
    EXECUTABLE_SAME,
    EXECUTABLE_CHANGED, /* and so it stays */
    EXECUTABLE_PENDING, /* it has been touched, and a part was hashed again: ask again */
};

/* Whether the file still holds what `sha256` stands for. Never takes long. */
enum executable_state executable_check(struct executable *executable);

/* True if nothing can have written to the file since it had the status `then`. */
bool executable_is_untouched(int fd, const struct stat *then);
