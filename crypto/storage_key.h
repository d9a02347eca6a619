/*
 * The key that encrypts what this host stores for its agents. It is not the host's signing key, so
 * that one can be rotated or revoked and nothing is lost.
 */
#pragma once

#include "crypto/digest.h"
#include "support/error.h"

/* In the state folder. */
#define STORAGE_KEY_FILE "storage.key"

struct storage_key {
    uint8_t secret[32];
    struct digest id; /* public */
};

/* Wipes the key. */
#define AUTO_STORAGE_KEY AUTO(storage_key_release)
void storage_key_release(struct storage_key *key);

MUST_CHECK bool storage_key_load(struct storage_key *key, struct error *error);

/* The same, but makes one if there is none. Processes that race to make it all get the same. */
MUST_CHECK bool storage_key_provide(struct storage_key *key, struct error *error);
