/* A file's bytes in sealed memory, with the digests of that very memory. */
#pragma once

#include "crypto/digest.h"
#include "support/error.h"

/* Starts as {0}, which holds no descriptor. */
struct image {
    int fd;            /* a memfd, close-on-exec, sealed against every change */
    uint64_t size;     /* of the memfd: the file, then zeros up to a whole number of pages */
    struct span bytes; /* the file, mapped read-only */
    struct digest identity;

    /* What the same pass gave for the bytes before the manifest, where the root page puts it. */
    uint64_t body_length;
    struct digest body_digest;
};

/* Reads a regular file once. Nothing that happens to the file afterwards changes the image. */
MUST_CHECK bool image_load(struct image *image, const char *path, struct error *error);

/* The same for bytes that are in memory already, and not empty. It takes no body's digest. */
MUST_CHECK bool image_copy(struct image *image, struct span bytes, struct error *error);

void image_release(struct image *image);
