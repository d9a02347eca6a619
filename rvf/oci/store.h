/* Where an image's files lie: a folder, or a tar archive of one, which may be compressed. */
#pragma once

#include "rvf/oci/stream.h"
#include "support/json.h"

/* A file of a store, and what the image says of it. */
struct oci_blob {
    char *name;
    bool has_digest;
    struct digest digest;
    bool has_size;
    uint64_t size;
};

#define AUTO_BLOB AUTO(blob_release)
void blob_release(struct oci_blob *blob);

/* Starts as {.fd = -1}. */
struct oci_store {
    int fd;
    bool is_folder;
};

void oci_store_release(struct oci_store *store);
MUST_CHECK bool oci_store_open(struct oci_store *store, const char *path, struct error *error);

/* One stream at a time. A file that is absent is ERROR_NOT_FOUND. */
MUST_CHECK bool oci_store_read(const struct oci_store *store, const struct oci_blob *blob,
                               struct oci_stream *stream, struct error *error);

/* Reads the rest of a blob's stream, and compares the whole with what the image says. */
MUST_CHECK bool blob_verify(const struct oci_blob *blob, struct oci_stream *stream,
                            struct error *error);

/* A whole document, verified before it is parsed. Errors name it. */
cJSON *oci_store_read_json(const struct oci_store *store, const struct oci_blob *blob,
                           struct error *error);
