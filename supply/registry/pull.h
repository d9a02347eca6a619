/* From a name or an identity to a checked container in this host's cache. */
#pragma once

#include "attest/checkpoint.h"
#include "crypto/digest.h"

/* At least one of `name`, `identity` and `file` is given, and all that is given must hold. */
struct wish {
    const char *registry; /* DIR or URL; NULL: $RVM_REGISTRY, else where it last came from */
    const char *name;     /* PUBLISHER/NAME[@VERSION] */
    const struct digest *identity; /* the operator's word, which needs no key beside it */
    const char *file;              /* the container itself, since rvforge's registry holds none */
    const struct key_list *keys;   /* may be empty */
    bool has_own_base;             /* so none is to be installed */
};

/* Starts as {0}. */
struct pulled {
    char *path;      /* in the cache, with its chain of custody beside it */
    char *base_path; /* where its base was installed, if that was needed */
    char *registry;
    char *name;
    char *version;
    struct digest identity;
    struct digest release_id;
    struct public_key publisher;
    uint64_t index;         /* of its entry */
    struct checkpoint head; /* of the log that has that entry */
    bool is_stock;          /* its release is rvforge's */
    bool names_signer;      /* a launch finds the publisher's key in it */
    bool was_cached;
};

#define AUTO_PULLED AUTO(pulled_release)
void pulled_release(struct pulled *pulled);

/* Whether an operand is a file, rather than a name or an identity. It may hide only a name. */
bool wish_is_file(const char *operand);

/* Sets the wish's file, its name, or its identity, which is then kept in `storage`. */
MUST_CHECK bool wish_set_operand(struct wish *wish, const char *operand, struct digest *storage,
                                 struct error *error);

/* It always reads the registry's log, since the cache cannot know of a revocation. */
MUST_CHECK bool pull(struct pulled *pulled, const struct wish *wish, struct error *error);
