#include "policy/cedar/arena.h"

#include <stdlib.h>
#include <string.h>

#define FIRST_BLOCK_SIZE 1000
#define LARGEST_BLOCK_SIZE (32 * KIB)

struct arena_block {
    struct arena_block *older;
    size_t size;
    _Alignas(uint64_t) uint8_t bytes[];
};

void arena_release(struct arena *arena)
{
    while (arena->newest) {
        struct arena_block *older = arena->newest->older;
        free(arena->newest);
        arena->newest = older;
    }
    arena->used = 0;
}

static void add_block(struct arena *arena, size_t needed)
{
    size_t size = FIRST_BLOCK_SIZE;
    if (arena->newest)
        size = size_min(2 * arena->newest->size, LARGEST_BLOCK_SIZE);
    if (size < needed)
        size = needed;
    /* Not zeroed here, so that a page is touched only once it is used. */
    struct arena_block *block = memory_resize(NULL, 1, sizeof *block + size);
    block->older = arena->newest;
    block->size = size;
    arena->newest = block;
    arena->used = 0;
}

void *arena_new(struct arena *arena, size_t count, size_t size)
{
    size_t needed;
    INVARIANT(!__builtin_mul_overflow(count, size, &needed) && needed < GIB);
    needed = align_up(needed, sizeof(uint64_t));
    if (!arena->newest || needed > arena->newest->size - arena->used)
        add_block(arena, needed);
    uint8_t *memory = &arena->newest->bytes[arena->used];
    arena->used += needed;
    return memset(memory, 0, needed);
}

struct span arena_copy(struct arena *arena, struct span bytes)
{
    uint8_t *copy = arena_new(arena, bytes.length + 1, 1);
    if (bytes.length)
        memcpy(copy, bytes.data, bytes.length);
    return span_of(copy, bytes.length);
}

const char *arena_string(struct arena *arena, struct span bytes)
{
    return (const char *)arena_copy(arena, bytes).data;
}
