/*
 * The kernel's own memory. Allocation does not fail: if even the reserve is gone, the run ends as
 * out of memory. So callers bound each size (to a MiB or so), and keep bulk data in frames.
 */
#pragma once

#include "guest/micro/lib/base.h"

/* Zeroed, 16-byte aligned, and adjoining in physical memory. */
void *heap_new(size_t size) __attribute__((returns_nonnull));
/* Keeps the first `old_size` bytes and zeroes the rest. `memory` may be NULL. */
void *heap_resize(void *memory, size_t old_size, size_t new_size) __attribute__((returns_nonnull));
/* `length` bytes of `text`, and a NUL. */
char *heap_string(const char *text, size_t length) __attribute__((returns_nonnull));
void heap_free(void *memory);

/* frames_take, which cannot fail either. */
physical_address heap_take_frames(size_t count);

#define AUTO_FREE AUTO(heap_release)
void heap_release(void *address_of_pointer);
