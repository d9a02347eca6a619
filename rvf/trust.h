/* The trust store: the publishers whose containers run here without --key. */
#pragma once

#include "rvf/manifest.h"

struct trusted {
    const char *name; /* the operator's own label */
    struct public_key key;
    struct string_list patterns; /* the agents that the key may sign; with none, any */
};

/* Starts as {0}. A name may stand for several keys, and a key may have several names. */
struct trust_store {
    cJSON *json; /* holds the strings */
    struct trusted *entries;
    size_t count;
};

#define AUTO_TRUST AUTO(trust_release)
void trust_release(struct trust_store *store);

/* A store that was never written is empty. */
MUST_CHECK bool trust_read(struct trust_store *store, struct error *error);

/* PUBLISHER/NAME, or the name alone if that has a slash of its own. The caller frees it. */
char *trust_full_name(const char *publisher, const char *name);

/*
 * Whether `key` is trusted for this agent. Patterns are the shell's. One without a slash is matched
 * against the agent's name. One with a slash is matched against its full name.
 */
MUST_CHECK bool trust_check(const struct trust_store *store, const struct public_key *key,
                            const struct manifest *manifest, struct error *error);

/* Each change is atomic, and safe beside another. Adding what is already there changes nothing. */
MUST_CHECK bool trust_add(const char *name, const struct key_list *keys,
                          const struct string_list *patterns, struct error *error);
MUST_CHECK bool trust_remove(const char *name, struct error *error);
