/* Containers for tests, made with the real writer. */
#pragma once

#include "rvf/container.h"
#include "rvf/erofs.h"
#include "rvf/writer.h"

struct sink fixture_sink(struct buffer *buffer);

/* A root layer, in memory. */
MUST_CHECK bool fixture_layer(struct buffer *image, const struct tree *tree, struct error *error);

/* The key whose seed is 32 times `byte`. */
struct signing_key fixture_key(uint8_t byte);

/* A bound container: a root layer, a module, `note` as a file, and a policy. `key` may be NULL. */
struct buffer fixture_bound(const struct signing_key *key, const char *name, const char *note);

struct fixture_file {
    const char *source;
    struct span bytes;
};

/* A container as stock rvforge writes it: signed, with no digests and no run spec. */
struct buffer fixture_stock(const struct signing_key *key, const struct class_set *classes,
                            const struct fixture_file *files, size_t count);
