#include "rvf/oci/stream.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

static void start(struct oci_stream *stream, struct archive *archive, int fd)
{
    *stream =
        (struct oci_stream){.archive = archive, .fd = fd, .block = memory_new(OCI_STREAM_BLOCK, 1)};
    hasher_start(&stream->hasher);
}

void oci_stream_from_fd(struct oci_stream *stream, int fd)
{
    start(stream, NULL, fd);
}

void oci_stream_from_entry(struct oci_stream *stream, struct archive *archive)
{
    start(stream, archive, -1);
}

void oci_stream_release(struct oci_stream *stream)
{
    if (!stream->block)
        return;
    libarchive_release(&stream->archive);
    fd_release(&stream->fd);
    free(stream->block);
    *stream = (struct oci_stream){0};
}

bool oci_stream_read(struct oci_stream *stream, struct span *bytes, struct error *error)
{
    *bytes = (struct span){0};
    if (stream->ended)
        return true;
    ssize_t length = stream->archive ? libarchive.archive_read_data(stream->archive, stream->block,
                                                                    OCI_STREAM_BLOCK)
                                     : read(stream->fd, stream->block, OCI_STREAM_BLOCK);
    if (length < 0)
        return stream->archive ? libarchive_fail(stream->archive, error)
                               : fail_errno(error, "cannot read it");
    *bytes = span_of(stream->block, (size_t)length);
    hasher_add(&stream->hasher, *bytes);
    stream->length += bytes->length;
    stream->ended = length == 0;
    return true;
}

static la_ssize_t supply(struct archive *archive, void *source, const void **block)
{
    struct span bytes;
    struct error error;
    if (!oci_stream_read(source, &bytes, &error)) {
        libarchive.archive_set_error(archive, EIO, "%s", error.text);
        return ARCHIVE_FATAL;
    }
    *block = bytes.data;
    return (la_ssize_t)bytes.length;
}

static struct archive *open_on(struct oci_stream *source, unsigned unpacking, struct error *error)
{
    struct archive *archive = libarchive_new(unpacking, error);
    if (archive &&
        libarchive.archive_read_open(archive, source, NULL, supply, NULL) != ARCHIVE_OK) {
        libarchive_fail(archive, error);
        libarchive_release(&archive);
    }
    return archive;
}

bool oci_stream_decompress(struct oci_stream *stream, struct oci_stream *source,
                           struct error *error)
{
    AUTO_ARCHIVE struct archive *archive = open_on(source, UNPACK_COMPRESSION, error);
    struct archive_entry *entry;
    if (!archive || !libarchive_next(archive, &entry, error))
        return false;
    oci_stream_from_entry(stream, TAKE(archive));
    stream->ended = !entry;
    return true;
}

struct archive *oci_stream_open_tar(struct oci_stream *source, struct error *error)
{
    return open_on(source, UNPACK_TAR, error);
}

bool oci_stream_verify(struct oci_stream *stream, const struct digest *expected, const char *noun,
                       struct error *error)
{
    for (struct span bytes; !stream->ended;) {
        if (!oci_stream_read(stream, &bytes, error))
            return false;
    }
    struct digest actual = hasher_digest(&stream->hasher);
    return digest_equal(&actual, expected) ||
           fail(error, ERROR_VERIFICATION, "it does not match its %s %s; save the image again",
                noun, digest_name(expected).text);
}
