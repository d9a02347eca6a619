/* Whether a file holds a private key of ours, and so must not be sealed into a container. */
#pragma once

#include "crypto/key.h"

/* True for any rvforge key file, and for whatever holds `key`, which may be NULL. */
bool screening_finds_key(const struct signing_key *key, struct span content);

/* The same for an open file that may be too large for memory. An error calls it `path`. */
MUST_CHECK bool screening_read(const struct signing_key *key, int fd, const char *path,
                               uint64_t length, bool *found, struct error *error);
