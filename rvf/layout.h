/* The framing of an RVF file, in any of the dialects that share the extension. */
#pragma once

#include "rvf/page.h"
#include "rvf/segment.h"

#define LAYOUT_MAX_SEGMENTS 65536

/* The next step after any damage. */
#define ADVICE_FRESH_COPY "get a fresh copy from its publisher"

/* Only the first describes an agent. The others are vector databases. */
enum dialect {
    DIALECT_FORGE,
    DIALECT_LEGACY_STORE,
    DIALECT_NEWER_STORE,
    DIALECT_WIRE,
};

/* Starts as {0}. In the Forge dialect the last segment is the manifest, and a page points at it. */
struct layout {
    enum dialect dialect;
    struct segment *segments; /* at least one */
    size_t segment_count;
    bool has_page;
    struct page page;
};

/* Accounts for every byte of `file`, which the layout then points into. */
MUST_CHECK bool layout_parse(struct layout *layout, struct span file, struct error *error);
void layout_release(struct layout *layout);

const struct segment *layout_last(const struct layout *layout);
const char *dialect_name(enum dialect dialect);
