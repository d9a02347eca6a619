/* Bytes that are read once, in order, and hashed as they pass. */
#pragma once

#include "crypto/digest.h"
#include "rvf/oci/libarchive.h"

#define OCI_STREAM_BLOCK (64 * KIB)

/* Starts as {0}. */
struct oci_stream {
    struct archive *archive; /* the bytes are its current entry's; or if NULL, `fd`'s */
    int fd;
    uint8_t *block;
    struct hasher hasher;
    uint64_t length; /* so far */
    bool ended;
};

#define AUTO_OCI_STREAM AUTO(oci_stream_release)
void oci_stream_release(struct oci_stream *stream);

/* The stream owns its source. */
void oci_stream_from_fd(struct oci_stream *stream, int fd);
void oci_stream_from_entry(struct oci_stream *stream, struct archive *archive);

/* What `source` holds, decompressed if it is compressed. `source` must outlive the stream. */
MUST_CHECK bool oci_stream_decompress(struct oci_stream *stream, struct oci_stream *source,
                                      struct error *error);

/* A reader of the tar archive in `source`, which must outlive it. */
struct archive *oci_stream_open_tar(struct oci_stream *source, struct error *error);

/* The next bytes, valid until the next call; none at the end. */
MUST_CHECK bool oci_stream_read(struct oci_stream *stream, struct span *bytes, struct error *error);

/* Reads the rest, and requires that the whole had this digest. The image calls it `noun`. */
MUST_CHECK bool oci_stream_verify(struct oci_stream *stream, const struct digest *expected,
                                  const char *noun, struct error *error);
