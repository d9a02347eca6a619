#include "rvf/layout.h"

#include <stdlib.h>

const char *dialect_name(enum dialect dialect)
{
    static const char *const names[] = {
        [DIALECT_FORGE] = "forge",
        [DIALECT_LEGACY_STORE] = "legacy-store",
        [DIALECT_NEWER_STORE] = "newer-store",
        [DIALECT_WIRE] = "wire",
    };
    return names[dialect];
}

void layout_release(struct layout *layout)
{
    free(layout->segments);
    *layout = (struct layout){0};
}

const struct segment *layout_last(const struct layout *layout)
{
    INVARIANT(layout->segment_count > 0);
    return &layout->segments[layout->segment_count - 1];
}

static bool starts_with(struct span bytes, uint32_t magic)
{
    struct reader reader = reader_of(bytes);
    return reader_u32(&reader) == magic;
}

static bool take_segments(struct layout *layout, struct span file, struct error *error)
{
    struct reader reader = reader_of(file);
    while (!reader_done(&reader) && !starts_with(reader.rest, PAGE_MAGIC)) {
        if (layout->segment_count == LAYOUT_MAX_SEGMENTS)
            return fail(error, ERROR_INVALID_RVF, "there are more than %d segments",
                        LAYOUT_MAX_SEGMENTS);
        struct segment segment;
        if (!segment_take(&reader, file.length - reader.rest.length, &segment, error))
            return false;
        layout->segments = memory_grow(layout->segments, layout->segment_count, sizeof segment);
        layout->segments[layout->segment_count++] = segment;
    }
    if (reader_done(&reader))
        return true;
    if (!page_is_next(reader.rest))
        return fail(error, ERROR_INVALID_RVF, "%s",
                    reader.rest.length < PAGE_LENGTH
                        ? "the file is truncated: it ends within the root page"
                        : "there are bytes after the root page");
    layout->has_page = true;
    return page_parse(reader.rest, &layout->page, error);
}

/* Forge's manifest is JSON, or a word. A store's is a binary directory, which holds zeros. */
static bool is_forge_manifest(const struct segment *segment)
{
    struct reader text = reader_of(segment->payload);
    return segment->type == SEGMENT_MANIFEST && segment->hash_algorithm == SEGMENT_HASH_SHAKE &&
           reader_until(&text, '\0').length == segment->payload.length;
}

static bool ends_with_page(struct span payload)
{
    struct span tail;
    return payload.length >= PAGE_LENGTH &&
           span_slice(payload, payload.length - PAGE_LENGTH, PAGE_LENGTH, &tail) &&
           page_is_next(tail);
}

static enum dialect guess_dialect(const struct layout *layout)
{
    const struct segment *last = layout_last(layout);
    if (is_forge_manifest(last))
        return DIALECT_FORGE;
    if (last->type == SEGMENT_MANIFEST && ends_with_page(last->payload))
        return DIALECT_WIRE;
    if (last->hash_algorithm == SEGMENT_HASH_CRC32)
        return DIALECT_LEGACY_STORE;
    /* Every store has a manifest. So this is a container that has lost its end. */
    for (size_t i = 0; i < layout->segment_count; i++) {
        const struct segment *segment = &layout->segments[i];
        if (segment->type == SEGMENT_MANIFEST && !is_forge_manifest(segment))
            return DIALECT_NEWER_STORE;
    }
    return DIALECT_FORGE;
}

static bool check_forge(const struct layout *layout, struct error *error)
{
    const struct segment *last = layout_last(layout);
    if (!layout->has_page)
        return fail(error, ERROR_INVALID_RVF, "the file is truncated: it has no root page");
    if (last->type != SEGMENT_MANIFEST || layout->page.manifest_offset != last->offset ||
        layout->page.manifest_length != last->stored_length)
        return fail(error, ERROR_INVALID_RVF, "the root page does not point at the manifest");
    for (size_t i = 0; i < layout->segment_count; i++) {
        const struct segment *segment = &layout->segments[i];
        if (segment->id != i + 1 || (segment->type == SEGMENT_MANIFEST && segment != last))
            return fail(error, ERROR_INVALID_RVF, "segment %zu is out of place", i + 1);
        if (!segment->is_plain)
            return fail(error, ERROR_INVALID_RVF,
                        "segment %zu sets a field that a container leaves alone", i + 1);
    }
    return true;
}

bool layout_parse(struct layout *layout, struct span file, struct error *error)
{
    if (!starts_with(file, SEGMENT_MAGIC))
        return fail(error, ERROR_INVALID_RVF, "this is not an RVF file; 'rvm create' makes one");
    if (take_segments(layout, file, error)) {
        layout->dialect = guess_dialect(layout);
        if (layout->dialect != DIALECT_FORGE || check_forge(layout, error))
            return true;
    }
    return fail_advising(error, ADVICE_FRESH_COPY);
}
