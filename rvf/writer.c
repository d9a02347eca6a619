#include "rvf/writer.h"

#include <string.h>

#include "rvf/container.h"
#include "rvf/erofs.h"

/* A payload this large is worth the padding that lets a guest map it in place. */
#define WORTH_ALIGNING MIB

void writer_release(struct writer *writer)
{
    buffer_release(&writer->file);
}

void writer_put_segment(struct writer *writer, uint8_t type, struct span payload)
{
    bool is_signed = type == SEGMENT_MANIFEST || segment_type_is_executable(type);
    segment_put(&writer->file, type, ++writer->segment_count, payload,
                is_signed ? writer->key : NULL);
}

void writer_finish(struct writer *writer, struct span manifest, struct file_id file_id)
{
    struct page page = {.manifest_offset = writer->file.length, .file_id = file_id};
    writer_put_segment(writer, SEGMENT_MANIFEST, manifest);
    page.manifest_length = writer->file.length - page.manifest_offset;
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
    size_t start = writer->file.length + SEGMENT_HEADER_SIZE;
    size_t gap = align_up(start, EROFS_BLOCK) - start;
    if (gap == 0)
        return;
    char blanks[EROFS_BLOCK];
    memset(blanks, ' ', sizeof blanks);
    writer_put_segment(writer, SEGMENT_META, span_of(blanks, gap - SEGMENT_HEADER_SIZE));
}

bool writer_put_payload(struct writer *writer, struct manifest *manifest, enum payload_role role,
                        const char *source, struct span bytes, struct error *error)
{
    if (bytes.length > SEGMENT_MAX_PAYLOAD)
        return fail(error, ERROR_IO, "%s is larger than a payload's limit of 4 GiB", source);
    if (role == PAYLOAD_ROOT || bytes.length >= WORTH_ALIGNING)
        align_next_payload(writer);
    const char *extension = strrchr(source, '.');
    bool is_wasm = extension && strcasecmp(extension, ".wasm") == 0;
    uint8_t type = is_wasm ? SEGMENT_WASM : SEGMENT_VEC;
    writer_put_segment(writer, role == PAYLOAD_KERNEL ? SEGMENT_KERNEL : type, bytes);

    manifest->payloads =
        memory_grow(manifest->payloads, manifest->payload_count, sizeof *manifest->payloads);
    manifest->payloads[manifest->payload_count++] = (struct payload){
        .role = role, .source = source, .length = bytes.length, .digest = digest_of(bytes)};
    return true;
}

bool writer_seal(struct writer *writer, struct manifest *manifest, const cJSON *about,
                 struct error *error)
{
    manifest->bound = true;
    manifest->body_digest = digest_of(buffer_span(&writer->file));
    manifest->names_signer = writer->key != NULL;
    if (writer->key)
        manifest->signer = writer->key->public_key;
    AUTO_BUFFER struct buffer text = {0};
    manifest_put(&text, manifest, about);

    /* Nothing is signed that a reader would refuse. */
    AUTO_MANIFEST struct manifest reread = {0};
    if (!manifest_parse(&reread, buffer_span(&text), error))
        return false;
    writer_finish(writer, buffer_span(&text),
                  page_file_id(manifest->name, manifest->version, manifest->publisher));
    return true;
}
