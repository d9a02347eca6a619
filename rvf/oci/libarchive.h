/* libarchive, loaded on demand: with the libraries that it needs, it would slow every launch. */
#pragma once

#include <archive.h>
#include <archive_entry.h>

#include "support/error.h"

#define LIBARCHIVE_FUNCTIONS(EACH)      \
    EACH(entry_free)                    \
    EACH(entry_gid)                     \
    EACH(entry_hardlink)                \
    EACH(entry_mode)                    \
    EACH(entry_mtime)                   \
    EACH(entry_mtime_nsec)              \
    EACH(entry_new)                     \
    EACH(entry_pathname)                \
    EACH(entry_rdevmajor)               \
    EACH(entry_rdevminor)               \
    EACH(entry_set_mode)                \
    EACH(entry_set_mtime)               \
    EACH(entry_set_pathname)            \
    EACH(entry_set_size)                \
    EACH(entry_set_symlink)             \
    EACH(entry_size)                    \
    EACH(entry_symlink)                 \
    EACH(entry_uid)                     \
    EACH(entry_xattr_next)              \
    EACH(entry_xattr_reset)             \
    EACH(errno)                         \
    EACH(error_string)                  \
    EACH(filter_bytes)                  \
    EACH(read_data)                     \
    EACH(read_free)                     \
    EACH(read_new)                      \
    EACH(read_next_header)              \
    EACH(read_open)                     \
    EACH(read_open_fd)                  \
    EACH(read_support_filter_gzip)      \
    EACH(read_support_filter_xz)        \
    EACH(read_support_filter_zstd)      \
    EACH(read_support_format_empty)     \
    EACH(read_support_format_raw)       \
    EACH(read_support_format_tar)       \
    EACH(set_error)                     \
    EACH(write_add_filter_gzip)         \
    EACH(write_close)                   \
    EACH(write_data)                    \
    EACH(write_fail)                    \
    EACH(write_free)                    \
    EACH(write_header)                  \
    EACH(write_new)                     \
    EACH(write_open_fd)                 \
    EACH(write_set_bytes_in_last_block) \
    EACH(write_set_bytes_per_block)     \
    EACH(write_set_format_gnutar)       \
    EACH(write_set_options)

#define LIBARCHIVE_MEMBER(name) __typeof__(archive_##name) *archive_##name;

/* Filled in by libarchive_load. */
extern struct libarchive {
    LIBARCHIVE_FUNCTIONS(LIBARCHIVE_MEMBER)
} libarchive;

MUST_CHECK bool libarchive_load(struct error *error);

enum unpacking {
    UNPACK_COMPRESSION = 1, /* without UNPACK_TAR, all the bytes are one entry */
    UNPACK_TAR = 2,
};

/* A reader that is yet to be opened. */
struct archive *libarchive_new(unsigned unpacking, struct error *error);
#define AUTO_ARCHIVE AUTO(libarchive_release)
void libarchive_release(struct archive **archive);

/* Sets `*entry`, to NULL at the end. */
MUST_CHECK bool libarchive_next(struct archive *archive, struct archive_entry **entry,
                                struct error *error);

/* Sets the error to the reader's own, and returns false. */
bool libarchive_fail(struct archive *archive, struct error *error);
