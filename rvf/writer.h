/* Writes a container of the Forge dialect, in memory. The same input gives the same bytes. */
#pragma once

#include "rvf/manifest.h"
#include "rvf/page.h"

/* Starts as {.key = KEY}, or as {0} for a container that is not signed. */
struct writer {
    const struct signing_key *key;
    struct buffer file;
    uint64_t segment_count;
};

#define AUTO_WRITER AUTO(writer_release)
void writer_release(struct writer *writer);

/* The framing alone. Executable segments and the manifest are signed. */
void writer_put_segment(struct writer *writer, uint8_t type, struct span payload);
void writer_finish(struct writer *writer, struct span manifest, struct file_id file_id);

/* A bound container is written by these three, in this order. */
void writer_declare(struct writer *writer, const struct class_set *classes);

/* Adds the payload to `manifest` too, which borrows `source`. */
MUST_CHECK bool writer_put_payload(struct writer *writer, struct manifest *manifest,
                                   enum payload_role role, const char *source, struct span bytes,
                                   struct error *error);

/* Binds `manifest` to all that was written, and ends the file. `about` is manifest_put's. */
MUST_CHECK bool writer_seal(struct writer *writer, struct manifest *manifest, const cJSON *about,
                            struct error *error);
