#include "supply/bundle/tar.h"

#include <errno.h>

#include "attest/finding.h"
#include "rvf/tree.h"

#define CHUNK MIB

/*
 * More than this is mostly a model's weights, which gzip would take minutes to leave as they are.
 */
#define MAX_COMPRESSED (512 * MIB)

void tar_release(struct tar *tar)
{
    if (!tar->archive)
        return;
    /* Or else it would pad a file that was cut short to its full size. */
    libarchive.archive_write_fail(tar->archive);
    libarchive.archive_write_free(TAKE(tar->archive));
}

/* For a full disk, libarchive's own words are only "Write error". */
static bool fail_writing(struct tar *tar, struct error *error)
{
    errno = libarchive.archive_errno(tar->archive);
    return errno > 0 ? fail_errno(error, "cannot write its archive")
                     : libarchive_fail(tar->archive, error);
}

static bool succeeds(struct tar *tar, int result, struct error *error)
{
    return result == ARCHIVE_OK || fail_writing(tar, error);
}

static bool compress(struct tar *tar, uint64_t size, struct error *error)
{
    const char *options = size > MAX_COMPRESSED ? "!timestamp,compression-level=0" : "!timestamp";
    return succeeds(tar, libarchive.archive_write_add_filter_gzip(tar->archive), error) &&
           succeeds(tar, libarchive.archive_write_set_options(tar->archive, options), error);
}

bool tar_open(struct tar *tar, int fd, enum tar_packing packing, uint64_t size, struct error *error)
{
    if (!libarchive_load(error))
        return false;
    struct archive *archive = tar->archive = libarchive.archive_write_new();
    INVARIANT(archive);
    /* GNU's format holds files of any size, and dpkg reads no pax. */
    return succeeds(tar, libarchive.archive_write_set_format_gnutar(archive), error) &&
           (packing == TAR_PLAIN || compress(tar, size, error)) &&
           succeeds(tar, libarchive.archive_write_set_bytes_per_block(archive, CHUNK), error) &&
           succeeds(tar, libarchive.archive_write_set_bytes_in_last_block(archive, 1), error) &&
           succeeds(tar, libarchive.archive_write_open_fd(archive, fd), error);
}

static bool add_header(struct tar *tar, const char *path, mode_t mode, uint64_t size,
                       const char *target, struct error *error)
{
    struct archive_entry *entry = libarchive.archive_entry_new();
    INVARIANT(entry);
    libarchive.archive_entry_set_pathname(entry, path);
    libarchive.archive_entry_set_mode(entry, mode);
    libarchive.archive_entry_set_size(entry, (la_int64_t)size);
    libarchive.archive_entry_set_mtime(entry, TREE_TIME, 0);
    if (target)
        libarchive.archive_entry_set_symlink(entry, target);
    int result = libarchive.archive_write_header(tar->archive, entry);
    libarchive.archive_entry_free(entry);
    return succeeds(tar, result, error);
}

bool tar_add_folder(struct tar *tar, const char *path, struct error *error)
{
    return add_header(tar, path, S_IFDIR | 0755, 0, NULL, error);
}

bool tar_add_folders(struct tar *tar, const char *path, struct error *error)
{
    for (int i = 0; path[i]; i++) {
        AUTO_FREE char *folder = path[i] == '/' ? string_format("%.*s", i + 1, path) : NULL;
        if (folder && !tar_add_folder(tar, folder, error))
            return false;
    }
    return true;
}

bool tar_add_symlink(struct tar *tar, const char *path, const char *target, struct error *error)
{
    return add_header(tar, path, S_IFLNK | ACCESSPERMS, 0, target, error);
}

static bool add_bytes(void *context, struct span bytes, struct error *error)
{
    struct tar *tar = context;
    return libarchive.archive_write_data(tar->archive, bytes.data, bytes.length) ==
               (la_ssize_t)bytes.length ||
           fail_writing(tar, error);
}

bool tar_add_files(struct tar *tar, const char *folder, const struct bundle_file *files,
                   size_t count, struct error *error)
{
    for (const struct bundle_file *file = files; file < files + count; file++) {
        AUTO_FREE char *path = string_format("%s%s", folder, file->name);
        mode_t mode = S_IFREG | (file->is_program ? 0755 : 0644);
        if (!add_header(tar, path, mode, file->bytes.length, NULL, error) ||
            !(file->image
                  ? image_pour(file->image, file->bytes, (struct sink){add_bytes, tar}, error)
                  : add_bytes(tar, file->bytes, error)))
            return false;
    }
    return true;
}

bool tar_finish(struct tar *tar, struct error *error)
{
    return succeeds(tar, libarchive.archive_write_close(tar->archive), error);
}

static bool check_entry(struct archive *archive, const char *path, cJSON *unseen,
                        struct error *error)
{
    AUTO_JSON cJSON *expected = cJSON_DetachItemFromObjectCaseSensitive(unseen, basename(path));
    if (!cJSON_IsString(expected))
        return fail_invalid(error, "it holds %s, which is no part of the bundle", path);
    AUTO_FREE uint8_t *chunk = memory_new(1, CHUNK);
    struct hasher hasher;
    hasher_start(&hasher);
    la_ssize_t got;
    while ((got = libarchive.archive_read_data(archive, chunk, CHUNK)) > 0)
        hasher_add(&hasher, span_of(chunk, (size_t)got));
    if (got < 0)
        return libarchive_fail(archive, error);
    struct digest digest = hasher_digest(&hasher);
    return strcmp(digest_name(&digest).text, expected->valuestring) == 0 ||
           fail_invalid(error, "its copy of %s is %s, not %s", expected->string,
                        digest_name(&digest).text, expected->valuestring);
}

bool tar_check(int fd, const cJSON *contents, struct error *error)
{
    if (!libarchive_load(error))
        return false;
    AUTO_ARCHIVE struct archive *archive = libarchive_new(UNPACK_COMPRESSION | UNPACK_TAR, error);
    if (!archive)
        return false;
    if (libarchive.archive_read_open_fd(archive, fd, CHUNK) != ARCHIVE_OK)
        return libarchive_fail(archive, error);
    AUTO_JSON cJSON *unseen = json_copy_object(contents);
    for (;;) {
        struct archive_entry *entry;
        if (!libarchive_next(archive, &entry, error))
            return false;
        if (!entry)
            return !unseen->child || fail_invalid(error, "it lacks %s", unseen->child->string);
        if (S_ISREG(libarchive.archive_entry_mode(entry)) &&
            !check_entry(archive, libarchive.archive_entry_pathname(entry), unseen, error))
            return false;
    }
}
