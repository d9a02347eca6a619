#include "supply/registry/source.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

#include "attest/finding.h"
#include "attest/folder.h"
#include "supply/registry/download.h"
#include "support/file.h"
#include "support/progress.h"
#include "support/text.h"

#define SOURCE_VARIABLE "RVM_REGISTRY"
#define RVFORGE_FOLDER ".rvforge/registry"
#define CHUNK MIB
#define FOLDER_MODE 0775
#define FILE_MODE 0644

void source_release(struct source *source)
{
    memory_release(&source->place);
}

char *source_choose(const char *given, const char *usual, struct error *error)
{
    const char *variable = getenv(SOURCE_VARIABLE);
    const char *home = getenv("HOME");
    const char *place = given ?: variable && *variable ? variable : usual;
    if (place)
        return string_copy(place);
    if (home && *home)
        return string_format("%s/" RVFORGE_FOLDER, home);
    error_set(error, ERROR_USAGE, "name a registry with --registry");
    return NULL;
}

bool source_is_url(const char *place)
{
    return strstr(place, "://") != NULL;
}

bool source_check_url(const char *url, struct error *error)
{
    if (strncasecmp(url, "http://", strlen("http://")) != 0 &&
        strncasecmp(url, "https://", strlen("https://")) != 0)
        return fail(error, ERROR_USAGE, "a registry is a folder, or an http or https URL");
    /* The URL goes into pointers, receipts and messages. */
    const char *host = strstr(url, "://") + strlen("://");
    if (memchr(host, '@', strcspn(host, "/")) || strpbrk(host, "?#") || strcspn(host, "/") == 0)
        return fail(error, ERROR_USAGE,
                    "a registry's URL has a host, and no login, query or fragment; a password "
                    "belongs in ~/.netrc");
    return true;
}

static bool open_url(struct source *source, const char *url, struct error *error)
{
    if (!source_check_url(url, error))
        return false;
    source->is_url = true;
    source->place = string_copy(url);
    for (size_t length = strlen(url); source->place[length - 1] == '/'; length--)
        source->place[length - 1] = '\0';
    return download_patience(&source->patience, error);
}

static bool open_folder(struct source *source, const char *folder, struct error *error)
{
    source->place = realpath(folder, NULL);
    if (source->place)
        return true;
    error_set_errno(error, "cannot open the registry %s", folder);
    return fail_advising(error, "name one with --registry DIR|URL");
}

bool source_open(struct source *source, const char *place, struct error *error)
{
    /* It is remembered in JSON, which would spell other bytes differently. */
    return (source_is_url(place) ? open_url : open_folder)(source, place, error) &&
           (text_is_utf8(span_of_string(source->place)) ||
            fail(error, ERROR_USAGE, "the place of the registry %s is not UTF-8", source->place));
}

static bool pour_file(const struct source *source, const char *name, struct sink sink,
                      struct error *error)
{
    AUTO_FD int fd = folder_open(source->place, name, O_RDONLY, error);
    if (fd < 0)
        return false;
    AUTO_BUFFER struct buffer room = {0};
    uint8_t *chunk = buffer_reserve(&room, CHUNK);
    for (;;) {
        ssize_t got = TEMP_FAILURE_RETRY(read(fd, chunk, CHUNK));
        if (got <= 0)
            return got == 0 || fail_errno(error, "cannot read %s", name);
        if (!sink_put(sink, span_of(chunk, (size_t)got), error))
            return false;
    }
}

static bool pour(const struct source *source, const char *name, struct sink sink,
                 struct error *error)
{
    if (!source->is_url)
        return pour_file(source, name, sink, error);
    AUTO_FREE char *url = string_format("%s/%s", source->place, name);
    return download(url, source->patience, sink, error) ||
           fail_within(error, "cannot fetch %s", name);
}

struct gathering {
    const char *name;
    struct buffer bytes;
    size_t limit;
};

static bool gather(void *context, struct span bytes, struct error *error)
{
    struct gathering *gathering = context;
    if (bytes.length > gathering->limit - gathering->bytes.length)
        return fail(error, ERROR_REGISTRY, "%s is larger than the limit of %zu bytes",
                    gathering->name, gathering->limit);
    buffer_put(&gathering->bytes, bytes);
    return true;
}

bool source_read(const struct source *source, const char *name, size_t limit, struct buffer *out,
                 struct error *error)
{
    struct gathering gathering = {.name = name, .limit = limit};
    bool ok = pour(source, name, (struct sink){gather, &gathering}, error);
    if (ok)
        buffer_put(out, buffer_span(&gathering.bytes));
    buffer_release(&gathering.bytes);
    return ok;
}

char *blob_name(const struct digest *digest)
{
    struct digest_text hex = digest_hex(digest);
    return string_format("blobs/sha256/%.2s/%s", hex.text, hex.text);
}

static bool check_digest(const char *name, struct digest found, const struct blob *blob,
                         struct error *error)
{
    return digest_equal(&found, &blob->digest) ||
           fail_invalid(error, "%s was altered or damaged: its digest is %s, not the signed one",
                        name, digest_name(&found).text);
}

bool source_read_blob(const struct source *source, const struct blob *blob, struct buffer *out,
                      struct error *error)
{
    AUTO_FREE char *name = blob_name(&blob->digest);
    return source_read(source, name, blob->size, out, error) &&
           check_digest(name, digest_of(buffer_span(out)), blob, error);
}

struct order {
    const struct source *source;
    const char *name;
    const struct blob *blob;
    const char *path;
};

struct copying {
    const struct order *order;
    int fd;
    uint64_t size;
    struct hasher hasher;
    struct progress *progress;
};

static bool copy_piece(void *context, struct span bytes, struct error *error)
{
    struct copying *copying = context;
    const struct order *order = copying->order;
    if (bytes.length > order->blob->size - copying->size)
        return fail_invalid(error, "%s is longer than the %" PRIu64 " bytes that were signed",
                            order->name, order->blob->size);
    copying->size += bytes.length;
    hasher_add(&copying->hasher, bytes);
    progress_add(copying->progress, bytes.length);
    return file_write_fd(copying->fd, order->path, bytes, error);
}

static bool fill(int fd, const void *context, struct error *error)
{
    const struct order *order = context;
    AUTO_PROGRESS struct progress progress = progress_start("Copying", order->blob->size);
    struct copying copying = {.order = order, .fd = fd, .progress = &progress};
    hasher_start(&copying.hasher);
    return pour(order->source, order->name, (struct sink){copy_piece, &copying}, error) &&
           check_digest(order->name, hasher_digest(&copying.hasher), order->blob, error);
}

bool source_copy(const struct source *source, const char *name, const struct blob *blob,
                 const char *path, struct error *error)
{
    AUTO_FREE char *parent = file_folder_of(path);
    return file_make_lasting_folders(parent, FOLDER_MODE, error) &&
           file_publish_filled(path, fill, &(struct order){source, name, blob, path}, FILE_MODE,
                               FILE_REPLACE_EXISTING, error);
}

bool blob_copy(const char *from, const struct blob *blob, const char *path, struct error *error)
{
    AUTO_FREE char *folder = file_folder_of(from);
    AUTO_FREE char *for_name = string_copy(from);
    return source_copy(&(struct source){.place = folder}, basename(for_name), blob, path, error);
}
