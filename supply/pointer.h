/* A pointer: what a thin bundle carries in its container's place, signed by the publisher. */
#pragma once

#include "rvf/container.h"
#include "supply/registry/pull.h"

/* Starts as {0}. */
struct pointer {
    cJSON *json; /* holds the strings */
    struct digest identity;
    struct public_key signer;
    const char *name;
    const char *publisher;
    const char *registry; /* or NULL */
};

#define AUTO_POINTER AUTO(pointer_release)
void pointer_release(struct pointer *pointer);

void pointer_put(struct buffer *out, const struct container *container, const char *registry,
                 const struct signing_key *key);

/* Whether the file begins as a pointer does, and so as no container can. */
bool pointer_is_at(const char *path);

/* Checks that the key that it names has signed it. Whose key that is, is yet to be judged. */
MUST_CHECK bool pointer_read(struct pointer *pointer, const char *path, struct error *error);

/* Judges it as container_verify would judge its container, before anything is fetched. */
MUST_CHECK bool pointer_accept(const struct pointer *pointer, const struct acceptance *acceptance,
                               struct error *error);

/*
 * Pulls what a command line names: a release, an identity, a container, or a pointer's container.
 */
MUST_CHECK bool pull_operand(struct pulled *pulled, const char *operand, struct wish wish,
                             struct error *error);
