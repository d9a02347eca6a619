#include "rvf/oci/store.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAX_DOCUMENT_SIZE (8 * MIB)
#define MAX_LINKS 8
#define OPEN_FLAGS (O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK)

void blob_release(struct oci_blob *blob)
{
    free(TAKE(blob->name));
}

void oci_store_release(struct oci_store *store)
{
    fd_release(&store->fd);
}

bool oci_store_open(struct oci_store *store, const char *path, struct error *error)
{
    struct stat status;
    store->fd = open(path, OPEN_FLAGS);
    if (store->fd < 0 || fstat(store->fd, &status) < 0)
        return fail_errno(error, "cannot open it");
    store->is_folder = S_ISDIR(status.st_mode);
    return store->is_folder || S_ISREG(status.st_mode) ||
           fail(error, ERROR_USAGE,
                "it is neither a folder nor a file, and is read more than once; save it to a file");
}

/* `path` without its empty, "." and ".." parts. It cannot climb above its start. */
static char *plain_path(const char *path)
{
    AUTO_BUFFER struct buffer plain = {0};
    for (struct reader rest = reader_of(span_of_string(path)); !reader_done(&rest);) {
        struct span part = reader_until(&rest, '/');
        if (span_is(part, "..")) {
            const char *text = buffer_string(&plain);
            const char *slash = strrchr(text, '/');
            buffer_truncate(&plain, slash ? (size_t)(slash - text) : 0);
        } else if (part.length > 0 && !span_is(part, ".")) {
            buffer_put_string(&plain, plain.length ? "/" : "");
            buffer_put(&plain, part);
        }
    }
    return string_copy(buffer_string(&plain));
}

static bool fail_absent(struct error *error)
{
    return fail(error, ERROR_NOT_FOUND, "it is not in the image; save the image again");
}

static bool read_in_folder(const struct oci_store *store, const char *name,
                           struct oci_stream *stream, struct error *error)
{
    struct stat status;
    AUTO_FD int fd = openat(store->fd, name, OPEN_FLAGS);
    if (fd < 0 || fstat(fd, &status) < 0)
        return errno == ENOENT ? fail_absent(error) : fail_errno(error, "cannot open it");
    if (!S_ISREG(status.st_mode))
        return fail(error, ERROR_IO, "it is not a regular file");
    oci_stream_from_fd(stream, fd_take(&fd));
    return true;
}

static bool find_member(const struct oci_store *store, struct archive *archive, const char *name,
                        struct archive_entry **entry, struct error *error)
{
    if (lseek(store->fd, 0, SEEK_SET) < 0)
        return fail_errno(error, "cannot rewind the archive");
    if (libarchive.archive_read_open_fd(archive, store->fd, OCI_STREAM_BLOCK) != ARCHIVE_OK)
        return libarchive_fail(archive, error);
    while (libarchive_next(archive, entry, error)) {
        if (!*entry)
            return fail_absent(error);
        AUTO_FREE char *found = plain_path(libarchive.archive_entry_pathname(*entry));
        if (strcmp(found, name) == 0)
            return true;
    }
    return false;
}

/* `docker save` stores a layer that recurs as a symlink to the first. */
static bool read_in_archive(const struct oci_store *store, const char *name, unsigned links,
                            struct oci_stream *stream, struct error *error)
{
    AUTO_ARCHIVE
    struct archive *archive = libarchive_new(UNPACK_COMPRESSION | UNPACK_TAR, error);
    struct archive_entry *entry = NULL;
    if (!archive || !find_member(store, archive, name, &entry, error))
        return false;
    const char *hard = libarchive.archive_entry_hardlink(entry);
    const char *symbolic = libarchive.archive_entry_symlink(entry);
    if (!hard && !symbolic) {
        oci_stream_from_entry(stream, TAKE(archive));
        return true;
    }
    if (links == MAX_LINKS)
        return fail(error, ERROR_IO, "it is a loop of links");
    AUTO_FREE char *target = hard ? string_copy(hard) : string_format("%s/../%s", name, symbolic);
    AUTO_FREE char *plain = plain_path(target);
    libarchive_release(&archive);
    return read_in_archive(store, plain, links + 1, stream, error);
}

bool oci_store_read(const struct oci_store *store, const struct oci_blob *blob,
                    struct oci_stream *stream, struct error *error)
{
    AUTO_FREE char *name = plain_path(blob->name);
    return store->is_folder ? read_in_folder(store, name, stream, error)
                            : read_in_archive(store, name, 0, stream, error);
}

bool blob_verify(const struct oci_blob *blob, struct oci_stream *stream, struct error *error)
{
    if (blob->has_digest && !oci_stream_verify(stream, &blob->digest, "digest", error))
        return false;
    return !blob->has_size || stream->length == blob->size ||
           fail(error, ERROR_VERIFICATION, "it has %" PRIu64 " bytes, but the image says %" PRIu64,
                stream->length, blob->size);
}

static bool read_whole(const struct oci_store *store, const struct oci_blob *blob,
                       struct buffer *text, struct error *error)
{
    AUTO_OCI_STREAM struct oci_stream stream = {0};
    if (!oci_store_read(store, blob, &stream, error))
        return false;
    for (struct span bytes; !stream.ended;) {
        if (!oci_stream_read(&stream, &bytes, error))
            return false;
        if (stream.length > MAX_DOCUMENT_SIZE)
            return fail(error, ERROR_MANIFEST, "it is larger than %zu MiB",
                        MAX_DOCUMENT_SIZE / MIB);
        buffer_put(text, bytes);
    }
    return blob_verify(blob, &stream, error);
}

cJSON *oci_store_read_json(const struct oci_store *store, const struct oci_blob *blob,
                           struct error *error)
{
    AUTO_BUFFER struct buffer text = {0};
    cJSON *json = NULL;
    if (read_whole(store, blob, &text, error)) {
        json = json_parse(buffer_span(&text), error);
        if (!json)
            error->kind = ERROR_MANIFEST;
    }
    if (!json)
        error_prefix(error, "%s", blob->name);
    return json;
}
