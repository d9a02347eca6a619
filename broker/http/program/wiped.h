/* An allocator that wipes what it frees: libcurl copies the secret into each request. */
#pragma once

#include <stddef.h>

void wiped_free(void *memory);
void *wiped_resize(void *memory, size_t size);
