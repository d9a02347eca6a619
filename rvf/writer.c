#include "rvf/writer.h"

#include <string.h>
#include <unistd.h>

#include "rvf/container.h"
#include "rvf/erofs.h"
#include "rvf/host_file.h"
#include "support/file.h"
#include "support/progress.h"

/* A payload this large is worth the padding that lets a guest map it in place. */
#define WORTH_ALIGNING MIB
#define WORTH_SPILLING (256 * KIB)

/* One pass over many bytes. */
struct pass {
    struct writer *writer;
    struct hasher hasher;
    struct shaker shaker;
    struct progress *progress;
};

void writer_release(struct writer *writer)
{
    buffer_release(&writer->file);
}

void writer_spill(struct writer *writer, int fd, const char *path)
{
    writer->fd = fd;
    writer->path = path;
}

uint64_t writer_length(const struct writer *writer)
{
    return writer->spilled + writer->file.length;
}

static bool flush(struct writer *writer, struct error *error)
{
    if (!writer->path)
        return true;
    if (!file_write_fd(writer->fd, writer->path, buffer_span(&writer->file), error))
        return false;
    writer->spilled += writer->file.length;
    buffer_truncate(&writer->file, 0);
    return true;
}

static bool patch(struct writer *writer, uint64_t offset, struct span bytes, struct error *error)
{
    if (offset >= writer->spilled) {
        buffer_patch(&writer->file, offset - writer->spilled, bytes);
        return true;
    }
    return pwrite(writer->fd, bytes.data, bytes.length, (off_t)offset) == (ssize_t)bytes.length ||
           fail_errno(error, "cannot write %s", writer->path);
}

static const struct signing_key *signer_of(const struct writer *writer, uint8_t type)
{
    return type == SEGMENT_MANIFEST || segment_type_is_executable(type) ? writer->key : NULL;
}

void writer_put_segment(struct writer *writer, uint8_t type, struct span payload)
{
    segment_put(&writer->file, type, ++writer->segment_count, payload, signer_of(writer, type));
}

void writer_finish(struct writer *writer, struct span manifest, struct file_id file_id)
{
    struct page page = {.manifest_offset = writer_length(writer), .file_id = file_id};
    writer_put_segment(writer, SEGMENT_MANIFEST, manifest);
    page.manifest_length = writer_length(writer) - page.manifest_offset;
    page_put(&writer->file, &page, writer->key);
}

void writer_declare(struct writer *writer, const struct class_set *classes)
{
    AUTO_BUFFER struct buffer line = {0};
    buffer_put_string(&line, META_CAPABILITIES);
    class_set_put(&line, classes, ",");
    buffer_put_u8(&line, '\n');
    if (!span_is(buffer_span(&line), META_CAPABILITIES "\n"))
        writer_put_segment(writer, SEGMENT_META, buffer_span(&line));
}

/* The filler is a blank META segment, which says nothing to any reader. */
static void align_next_payload(struct writer *writer)
{
    size_t start = writer_length(writer) + SEGMENT_HEADER_SIZE;
    size_t gap = align_up(start, EROFS_BLOCK) - start;
    if (gap == 0)
        return;
    char blanks[EROFS_BLOCK];
    memset(blanks, ' ', sizeof blanks);
    writer_put_segment(writer, SEGMENT_META, span_of(blanks, gap - SEGMENT_HEADER_SIZE));
}

static bool take_payload(void *owner, struct span piece, struct error *error)
{
    struct pass *pass = owner;
    hasher_add(&pass->hasher, piece);
    shaker_add(&pass->shaker, piece);
    buffer_put(&pass->writer->file, piece);
    progress_add(pass->progress, piece.length);
    return pass->writer->file.length < WORTH_SPILLING || flush(pass->writer, error);
}

/* The header holds the payload's hash, so it is filled in afterwards. */
static bool pour_segment(struct writer *writer, uint8_t type, struct pouring pouring,
                         struct digest *digest, struct error *error)
{
    AUTO_PROGRESS struct progress progress = progress_start("packing", pouring.length);
    struct pass pass = {.writer = writer, .progress = &progress};
    uint64_t start = writer_length(writer);
    hasher_start(&pass.hasher);
    buffer_put_zeros(&writer->file, SEGMENT_HEADER_SIZE);
    if (!pouring.pour(pouring.what, (struct sink){take_payload, &pass}, error))
        return false;
    INVARIANT(writer_length(writer) == start + SEGMENT_HEADER_SIZE + pouring.length);
    *digest = hasher_digest(&pass.hasher);

    struct segment_outline outline = {
        .type = type, .id = ++writer->segment_count, .length = pouring.length};
    AUTO_BUFFER struct buffer header = {0};
    shaker_finish(&pass.shaker, outline.shake, sizeof outline.shake);
    segment_put_frame(&header, &writer->file, &outline, signer_of(writer, type));
    return patch(writer, start, buffer_span(&header), error);
}

bool writer_pour_payload(struct writer *writer, struct manifest *manifest, enum payload_role role,
                         const char *source, struct pouring pouring, struct error *error)
{
    if (pouring.length > SEGMENT_MAX_PAYLOAD)
        return fail(error, ERROR_IO, "%s is larger than a payload's limit of %zu GiB", source,
                    SEGMENT_MAX_PAYLOAD / GIB);
    if (role == PAYLOAD_ROOT || pouring.length >= WORTH_ALIGNING)
        align_next_payload(writer);
    const char *extension = strrchr(source, '.');
    bool is_wasm = extension && strcasecmp(extension, ".wasm") == 0;
    uint8_t type = is_wasm ? SEGMENT_WASM : SEGMENT_VEC;
    struct payload payload = {.role = role, .source = source, .length = pouring.length};
    if (!pour_segment(writer, role == PAYLOAD_KERNEL ? SEGMENT_KERNEL : type, pouring,
                      &payload.digest, error))
        return false;
    manifest->payloads =
        memory_grow(manifest->payloads, manifest->payload_count, sizeof *manifest->payloads);
    manifest->payloads[manifest->payload_count++] = payload;
    return true;
}

static bool pour_span(const void *bytes, struct sink sink, struct error *error)
{
    return sink_put(sink, *(const struct span *)bytes, error);
}

bool writer_put_payload(struct writer *writer, struct manifest *manifest, enum payload_role role,
                        const char *source, struct span bytes, struct error *error)
{
    return writer_pour_payload(writer, manifest, role, source,
                               (struct pouring){pour_span, &bytes, bytes.length}, error);
}

static bool take_body(void *owner, struct span piece, struct error *error)
{
    struct pass *pass = owner;
    (void)error;
    hasher_add(&pass->hasher, piece);
    progress_add(pass->progress, piece.length);
    return true;
}

/* Reads back what was spilled, since each header was written after its payload. */
static bool hash_body(struct writer *writer, struct hasher *hasher, struct error *error)
{
    AUTO_PROGRESS struct progress progress = progress_start("sealing", writer->spilled);
    struct pass pass = {.progress = &progress};
    hasher_start(&pass.hasher);
    if (!host_file_pour_fd(writer->fd, writer->path, writer->spilled,
                           (struct sink){take_body, &pass}, error))
        return false;
    hasher_add(&pass.hasher, buffer_span(&writer->file));
    *hasher = pass.hasher;
    return true;
}

bool writer_seal(struct writer *writer, struct manifest *manifest, const cJSON *about,
                 struct error *error)
{
    struct hasher hasher;
    if (!hash_body(writer, &hasher, error))
        return false;
    manifest->bound = true;
    manifest->body_digest = hasher_digest(&hasher);
    manifest->names_signer = writer->key != NULL;
    if (writer->key)
        manifest->signer = writer->key->public_key;
    AUTO_BUFFER struct buffer text = {0};
    manifest_put(&text, manifest, about);

    /* Nothing is signed that a reader would refuse. */
    AUTO_MANIFEST struct manifest reread = {0};
    if (!manifest_parse(&reread, buffer_span(&text), error))
        return false;
    size_t hashed = writer->file.length;
    writer_finish(writer, buffer_span(&text),
                  page_file_id(manifest->name, manifest->version, manifest->publisher));
    struct reader end = reader_of(buffer_span(&writer->file));
    reader_take(&end, hashed);
    hasher_add(&hasher, end.rest);
    writer->identity = hasher_digest(&hasher);
    return flush(writer, error);
}
