/* Writing a tar archive as a stream, and reading one back. Everything in it belongs to root. */
#pragma once

#include "rvf/oci/libarchive.h"
#include "supply/bundle/bundle.h"

enum tar_packing {
    TAR_PLAIN,
    TAR_GZIP
};

/* Starts as {0}. */
struct tar {
    struct archive *archive;
};

#define AUTO_TAR AUTO(tar_release)
void tar_release(struct tar *tar);

/* It is written at the position of `fd`. `size` is about how much will go in. */
MUST_CHECK bool tar_open(struct tar *tar, int fd, enum tar_packing packing, uint64_t size,
                         struct error *error);

/* Adds each folder on the way to `path`, which ends with a slash, and that one. */
MUST_CHECK bool tar_add_folders(struct tar *tar, const char *path, struct error *error);
MUST_CHECK bool tar_add_folder(struct tar *tar, const char *path, struct error *error);
MUST_CHECK bool tar_add_symlink(struct tar *tar, const char *path, const char *target,
                                struct error *error);

/* `folder` is empty, or ends with a slash. */
MUST_CHECK bool tar_add_files(struct tar *tar, const char *folder, const struct bundle_file *files,
                              size_t count, struct error *error);

MUST_CHECK bool tar_finish(struct tar *tar, struct error *error);

/*
 * Hashes each file of the archive at the position of `fd`. By their last names, they must be
 * exactly `contents`, as from bundle_new_contents; if not, the kind is ERROR_VERIFICATION.
 */
MUST_CHECK bool tar_check(int fd, const cJSON *contents, struct error *error);
