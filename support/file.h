/* Whole files and folders. Errors name the path. */
#pragma once

#include <sys/types.h>

#include "support/buffer.h"
#include "support/error.h"

/* Appends all that `fd` holds from its position on. More than `limit` bytes is an error. */
MUST_CHECK bool file_read_fd(int fd, const char *name, size_t limit, struct buffer *out,
                             struct error *error);
MUST_CHECK bool file_read(const char *path, size_t limit, struct buffer *out, struct error *error);

/* The same for a file that a person wrote: see text_decode. */
MUST_CHECK bool file_read_text(const char *path, size_t limit, struct buffer *out,
                               struct error *error);

/* Writes all of `bytes` to a blocking descriptor. */
MUST_CHECK bool file_write_fd(int fd, const char *name, struct span bytes, struct error *error);

enum file_existing {
    FILE_KEEP_EXISTING,
    FILE_REPLACE_EXISTING
};

/*
 * Makes `path` appear whole and synced, or not at all, with `mode` less the umask. Under
 * FILE_KEEP_EXISTING, a file that is already there is an error whose system_code is EEXIST.
 */
MUST_CHECK bool file_publish(const char *path, struct span bytes, mode_t mode,
                             enum file_existing existing, struct error *error);

/*
 * The same, for one that `fill` writes piece by piece. Where the filesystem has nameless files, a
 * process that dies meanwhile leaves no draft behind.
 */
typedef bool file_filler(int fd, const void *context, struct error *error);
MUST_CHECK bool file_publish_filled(const char *path, file_filler *fill, const void *context,
                                    mode_t mode, enum file_existing existing, struct error *error);

/* As file_publish, without waiting for the disk: a crash may lose it, or leave it empty. */
MUST_CHECK bool file_replace_unsynced(const char *path, struct span bytes, mode_t mode,
                                      struct error *error);

/* Makes `path` and any missing parents. */
MUST_CHECK bool file_make_folders(const char *path, mode_t mode, struct error *error);

/* The same, and each one that it makes is on the disk when it returns. */
MUST_CHECK bool file_make_lasting_folders(const char *path, mode_t mode, struct error *error);

/* Waits until the name of `path`, or its removal, is on the disk. */
MUST_CHECK bool file_sync_parent(const char *path, struct error *error);

/* Removes `path`, if it is there, and all beneath it, whatever their modes. Follows no symlink. */
MUST_CHECK bool file_remove_tree(const char *path, struct error *error);

/* Waits for the lock on `path`, a file that it makes if need be. Closing the result frees it. */
MUST_CHECK int file_lock(const char *path, struct error *error);

/*
 * Opens as openat does, and takes flock's `operation`. Should others rename, replace or remove the
 * file meanwhile, it begins again, so the file that is locked has that name. -1 sets errno.
 */
MUST_CHECK int file_lock_current(int folder, const char *path, int flags, mode_t mode,
                                 int operation);

/* Whether `path` leads to the file that `fd` has open. */
bool file_is_at(int fd, const char *path);

/* As dirname, for the caller to free. */
char *file_folder_of(const char *path);
