/* A file's frames, by page index: a radix tree. Zeroed, it is empty. */
#pragma once

#include "guest/micro/lib/base.h"

#define NO_PAGE UINT64_MAX

struct pages {
    union pages_slot {
        physical_address frame;
        struct pages_branch *branch;
    } root;
    unsigned height;
    size_t count;
};

/* 0 if there is none. */
physical_address pages_find(const struct pages *pages, uint64_t index);
/* The first index from `index` on that has a frame, or NO_PAGE. */
uint64_t pages_next(const struct pages *pages, uint64_t index);
/* Fills an empty index, and takes over the caller's reference. */
void pages_add(struct pages *pages, uint64_t index, physical_address frame);
/* Empties an index that has a frame, and passes its reference to the caller. */
physical_address pages_take(struct pages *pages, uint64_t index);
/* Drops the frames from `first` up to `end`, and takes them out of every mapping. */
void pages_remove(struct pages *pages, uint64_t first, uint64_t end);
/* Drops them all, but leaves mappings as they are. */
void pages_free(struct pages *pages);
/* Zeroes the bytes from `start` to `end` of the file, which lie in one page, if it has a frame. */
void pages_zero(struct pages *pages, uint64_t start, uint64_t end);

static inline uint64_t pages_in(uint64_t size)
{
    return align_up(size, PAGE_BYTES) / PAGE_BYTES;
}
