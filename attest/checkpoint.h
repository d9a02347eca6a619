/* A log's signed head: a C2SP checkpoint in a C2SP signed note. */
#pragma once

#include "crypto/key.h"

#define CHECKPOINT_MAX_SIZE (64 * KIB)

struct checkpoint {
    uint64_t size;
    struct digest root;
};

/* The name of a run's log, and of the key that signs for it. The caller frees it. */
char *checkpoint_origin(const char *partition);

void checkpoint_put(struct buffer *out, const char *origin, const struct checkpoint *checkpoint,
                    const struct signing_key *key);

/*
 * Reads a note that `key` signed for the log `origin`. Signatures by others, such as cosigners, are
 * passed over. Errors are as in finding.h.
 */
MUST_CHECK bool checkpoint_verify(struct span note, const char *origin,
                                  const struct public_key *key, struct checkpoint *checkpoint,
                                  struct error *error);
