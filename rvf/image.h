/* A file's bytes in sealed memory, with the digests of that very memory. */
#pragma once

#include "crypto/digest.h"
#include "rvf/page.h"

#define IMAGE_MEMORY_NAME "rvm-image"

/* Starts as {0}, which holds no descriptor. */
struct image {
    int fd;            /* a memfd, close-on-exec, sealed against every change */
    uint64_t size;     /* of the memfd: the file, then zeros up to a whole number of pages */
    struct span bytes; /* the file, mapped read-only */
    struct digest identity;
    bool is_mapped_file; /* after image_map: `fd` is the file itself, so this must never run */

    /* What the same pass gave for the bytes before the manifest, where the root page puts it. */
    uint64_t body_length;
    struct digest body_digest;
};

/*
 * Reads a regular file once. Nothing that happens to the file afterwards changes the image. Its
 * memory may be another process's too, if that proves to hold the same bytes: see loan.h.
 */
MUST_CHECK bool image_load(struct image *image, const char *path, struct error *error);

/* The same digests for a file that stays where it is, in little memory whatever its size. */
MUST_CHECK bool image_map(struct image *image, const char *path, struct error *error);

/* These go through a `range` of an image's bytes, and leave none of a mapped file's resident. */
MUST_CHECK bool image_pour(const struct image *image, struct span range, struct sink sink,
                           struct error *error);
struct digest image_digest(const struct image *image, struct span range);

/* As image_load, for bytes that are in memory already, and not empty. It takes no body's digest. */
MUST_CHECK bool image_copy(struct image *image, struct span bytes, struct error *error);

/*
 * Seals and hashes the first `size` bytes of a memfd that another has filled, and drops the rest.
 * They are whole pages. It takes `fd`, even if this fails.
 */
MUST_CHECK bool image_seal(struct image *image, int fd, uint64_t size, struct error *error);

/* All of an image but its memory, for a process that is given its descriptor. */
void image_put_summary(struct buffer *out, const struct image *image);

/*
 * The other side of that. It checks the seals and the size, but hashes nothing, so `summary` must
 * come from a supervisor that is trusted. It takes `fd`, even if this fails.
 */
MUST_CHECK bool image_adopt(struct image *image, int fd, struct reader *summary,
                            struct error *error);

void image_release(struct image *image);
