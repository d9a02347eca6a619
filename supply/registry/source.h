/* The files of a registry, in a folder or behind a URL. All of them are hostile. */
#pragma once

#include "crypto/digest.h"
#include "support/error.h"

/* Starts as {0}. */
struct source {
    char *place; /* an absolute folder or a URL, with no final slash */
    bool is_url;
    uint64_t patience;
};

/* Bytes that are known by their digest. */
struct blob {
    struct digest digest;
    uint64_t size;
};

#define AUTO_SOURCE AUTO(source_release)
void source_release(struct source *source);

/* `given`, else $RVM_REGISTRY, else `usual`, else rvforge's folder. The caller frees it. */
char *source_choose(const char *given, const char *usual, struct error *error);

bool source_is_url(const char *place);
MUST_CHECK bool source_check_url(const char *url, struct error *error);
MUST_CHECK bool source_open(struct source *source, const char *place, struct error *error);

/*
 * Appends a file. Its `name` is ours, never the registry's. One that is absent is ERROR_NOT_FOUND.
 */
MUST_CHECK bool source_read(const struct source *source, const char *name, size_t limit,
                            struct buffer *out, struct error *error);

/* Where a registry keeps a blob. The caller frees it. */
char *blob_name(const struct digest *digest);

/* Fills an empty buffer with a small one, whose size the caller has bounded. */
MUST_CHECK bool source_read_blob(const struct source *source, const struct blob *blob,
                                 struct buffer *out, struct error *error);

/*
 * Copies the file `name` to `path`, in little memory. It appears there whole, and only if it is
 * `blob`.
 */
MUST_CHECK bool source_copy(const struct source *source, const char *name, const struct blob *blob,
                            const char *path, struct error *error);

/* The same from any file. */
MUST_CHECK bool blob_copy(const char *from, const struct blob *blob, const char *path,
                          struct error *error);
