/*
 * The keys that this host has signed with. The newest signs from now on. A retired one is kept,
 * because a partition signs with one key from its launch to its end; a revoked one is erased.
 */
#pragma once

#include "crypto/key.h"

#define HOST_KEYS_MAX 500

struct host_key {
    struct signing_key key; /* of a revoked one, only the public half */
    struct key_term term;
};

/* Newest first; at least one, once loaded. Starts as {0}. */
struct host_keys {
    struct host_key *items;
    size_t count;
};

#define AUTO_HOST_KEYS AUTO(host_keys_release)
void host_keys_release(struct host_keys *keys);

/* Makes the first one if there is none, as key_load_host does. */
MUST_CHECK bool host_keys_load(struct host_keys *keys, struct error *error);

/* Adds their public halves, with their terms: for checking what this host signed earlier. */
void host_keys_list(const struct host_keys *keys, struct key_list *list);

/* Loads them only for that. */
MUST_CHECK bool host_keys_load_public(struct key_list *list, struct error *error);

/* The key with this issuer id, for going on with what it began. A revoked one is an error. */
MUST_CHECK bool host_key_load_issuer(const char *issuer, struct signing_key *key,
                                     struct error *error);

/* Retires the newest key, and makes another. */
MUST_CHECK bool host_keys_rotate(struct error *error);

/*
 * Revokes the key with this issuer id from the time `since` on, and erases its secret. If it is the
 * newest, another is made.
 */
MUST_CHECK bool host_keys_revoke(const char *issuer, uint64_t since, struct error *error);
