/*
 * A vault: a file that only this host can read, and nobody can change unnoticed. It has a header
 * of JSON in the clear, and sections under XChaCha20-Poly1305. docs/reference/state.md gives the
 * bytes.
 */
#pragma once

#include <sodium.h>

#include "crypto/key.h"

#define VAULT_MAX_SECTIONS 2

struct vault_kind {
    const char *magic; /* eight characters */
    uint32_t version;
    const char *noun; /* for errors: "a snapshot" */
    size_t section_count;
};

struct vault_contents {
    const cJSON *header; /* whose numbers are all integers */
    struct span sections[VAULT_MAX_SECTIONS];
    const struct signing_key *signer; /* or NULL */
};

/* Writes a whole vault to `fd`, without syncing. `digest` is of all but the signature. */
MUST_CHECK bool vault_write(int fd, const char *path, const struct vault_kind *kind,
                            const struct vault_contents *contents, struct digest *digest,
                            struct error *error);

/* One that is being read. Starts as {0}. */
struct vault {
    cJSON *header;
    uint64_t sizes[VAULT_MAX_SECTIONS];

    int fd;
    const char *path;
    struct hasher hasher;
    struct buffer chunk;
    crypto_secretstream_xchacha20poly1305_state stream;
};

#define AUTO_VAULT AUTO(vault_release)
void vault_release(struct vault *vault);

/* Reads the header and proves it this host's. It borrows `fd` and `path`. */
MUST_CHECK bool vault_open(struct vault *vault, int fd, const char *path,
                           const struct vault_kind *kind, struct error *error);

/* Call it for each section, in order. `out` has room for its size. */
MUST_CHECK bool vault_read(struct vault *vault, size_t section, uint8_t *out, struct error *error);

/* Checks that the file ends here, with the signature of `signer` unless that is NULL. */
MUST_CHECK bool vault_finish(struct vault *vault, const struct public_key *signer,
                             struct digest *digest, struct error *error);
