#include "rvf/container.h"

#include <stdlib.h>
#include <string.h>

#include "rvf/erofs.h"
#include "support/text.h"

void container_release(struct container *container)
{
    manifest_release(&container->manifest);
    layout_release(&container->layout);
    image_release(&container->image);
    free(container->path);
    *container = (struct container){0};
}

bool container_load(struct container *container, const char *path, struct error *error)
{
    if (!image_load(&container->image, path, error))
        return false;
    container->path = string_copy(path);
    return true;
}

bool container_map(struct container *container, const char *path, struct error *error)
{
    if (!image_map(&container->image, path, error))
        return false;
    container->path = string_copy(path);
    return true;
}

struct span container_bytes(const struct container *container, const struct payload *payload)
{
    struct span bytes;
    INVARIANT(span_slice(container->image.bytes, payload->offset, payload->length, &bytes));
    return bytes;
}

static bool add_declared(struct class_set *classes, struct span meta, struct error *error)
{
    for (struct reader lines = reader_of(meta); !reader_done(&lines);) {
        struct reader line = reader_of(reader_until(&lines, '\n'));
        if (!reader_accept(&line, META_CAPABILITIES))
            continue;
        while (!reader_done(&line)) {
            if (!class_set_add(classes, text_trim(reader_until(&line, ',')), error))
                return fail_within(error, "in a META segment");
        }
    }
    return true;
}

/* Other readers take the classes from META, so it must say what the manifest says. */
static bool read_classes(struct container *container, struct error *error)
{
    struct class_set declared = {0};
    for (size_t i = 0; i < container->layout.segment_count; i++) {
        const struct segment *segment = &container->layout.segments[i];
        if (segment->type == SEGMENT_META && !add_declared(&declared, segment->payload, error))
            return false;
    }
    if (!container->is_agent)
        container->manifest.classes = declared;
    else if (memcmp(&declared, &container->manifest.classes, sizeof declared) != 0)
        return fail(error, ERROR_MANIFEST,
                    "the META segment and the manifest declare different capabilities");
    return true;
}

/* The payloads are the segments other than META and the manifest, in order. */
static bool place_payloads(struct container *container, struct error *error)
{
    struct manifest *manifest = &container->manifest;
    size_t placed = 0;
    for (size_t i = 0; i + 1 < container->layout.segment_count; i++) {
        const struct segment *segment = &container->layout.segments[i];
        if (segment->type == SEGMENT_META)
            continue;
        if (placed == manifest->payload_count ||
            manifest->payloads[placed].length != segment->payload.length)
            return fail(error, ERROR_MANIFEST, "the manifest does not describe segment %zu", i + 1);
        if (manifest->payloads[placed].role == PAYLOAD_KERNEL && segment->type != SEGMENT_KERNEL)
            return fail(error, ERROR_MANIFEST, "the kernel is not in a KERNEL segment");
        manifest->payloads[placed++].offset = segment->offset + SEGMENT_HEADER_SIZE;
    }
    if (placed < manifest->payload_count)
        return fail(error, ERROR_MANIFEST, "the payload '%s' is missing",
                    manifest->payloads[placed].source);
    const struct payload *root = manifest_payload(manifest, PAYLOAD_ROOT);
    if (root && (root->length == 0 || (root->offset | root->length) % EROFS_BLOCK != 0))
        return fail(error, ERROR_MANIFEST, "the root layer does not lie on whole pages");
    return true;
}

static bool read_contents(struct container *container, struct error *error)
{
    struct span text = layout_last(&container->layout)->payload;
    container->is_agent = span_starts_with(text, "{");
    if (container->is_agent &&
        !(manifest_parse(&container->manifest, text, error) && place_payloads(container, error)))
        return false;
    return read_classes(container, error);
}

bool container_parse(struct container *container, struct error *error)
{
    INVARIANT(container->path && !container->layout.segments);
    if (!layout_parse(&container->layout, container->image.bytes, error))
        return fail_within(error, "%s", container->path);
    if (container->layout.dialect != DIALECT_FORGE || read_contents(container, error))
        return true;
    error_advise(error, ADVICE_FRESH_COPY);
    return fail_within(error, "%s", container->path);
}
