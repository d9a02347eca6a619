/* Memory for many small things that are all released together. */
#pragma once

#include "support/buffer.h"

/* Starts as {0}. */
struct arena {
    struct arena_block *newest;
    size_t used; /* of the newest block */
};

#define AUTO_ARENA AUTO(arena_release)
void arena_release(struct arena *arena);

/* Zeroed, and aligned for pointers and 64-bit integers. */
void *arena_new(struct arena *arena, size_t count, size_t size) __attribute__((returns_nonnull));

/* The copy has a NUL after it. */
struct span arena_copy(struct arena *arena, struct span bytes);
const char *arena_string(struct arena *arena, struct span bytes);
