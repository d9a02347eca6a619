/* Writes a container of the Forge dialect. The same input gives the same bytes. */
#pragma once

#include "rvf/manifest.h"
#include "rvf/page.h"
#include "support/sink.h"

/* Starts as {.key = KEY}, or as {0} for a container that is not signed, and writes to memory. */
struct writer {
    const struct signing_key *key;
    struct buffer file; /* the container; after writer_spill, only what is not yet on the disk */
    uint64_t segment_count;

    /* After writer_spill. */
    const char *path;
    int fd;
    uint64_t spilled;

    struct digest identity; /* after writer_seal */
};

#define AUTO_WRITER AUTO(writer_release)
void writer_release(struct writer *writer);

/* Makes a fresh writer use little memory. It borrows `fd`, an empty file that it can also read. */
void writer_spill(struct writer *writer, int fd, const char *path);

uint64_t writer_length(const struct writer *writer);

/* The framing alone. Executable segments and the manifest are signed. */
void writer_put_segment(struct writer *writer, uint8_t type, struct span payload);
void writer_finish(struct writer *writer, struct span manifest, struct file_id file_id);

/* A bound container is written by this, then its payloads, then writer_seal. */
void writer_declare(struct writer *writer, const struct class_set *classes);

/* Adds the payload to `manifest` too, which borrows `source`. */
MUST_CHECK bool writer_put_payload(struct writer *writer, struct manifest *manifest,
                                   enum payload_role role, const char *source, struct span bytes,
                                   struct error *error);

/* A payload that need not be in memory: `pour` gives the sink exactly `length` bytes of `what`. */
struct pouring {
    bool (*pour)(const void *what, struct sink sink, struct error *error);
    const void *what;
    uint64_t length;
};

MUST_CHECK bool writer_pour_payload(struct writer *writer, struct manifest *manifest,
                                    enum payload_role role, const char *source,
                                    struct pouring pouring, struct error *error);

/* Binds `manifest` to all that was written, and ends the file. `about` is manifest_put's. */
MUST_CHECK bool writer_seal(struct writer *writer, struct manifest *manifest, const cJSON *about,
                            struct error *error);
