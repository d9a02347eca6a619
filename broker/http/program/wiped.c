#include "broker/http/program/wiped.h"

#include <malloc.h>
#include <string.h>

#include "support/base.h"

void wiped_free(void *memory)
{
    if (memory)
        explicit_bzero(memory, malloc_usable_size(memory));
    free(memory);
}

void *wiped_resize(void *memory, size_t size)
{
    void *moved = malloc(size);
    if (moved && memory) {
        memcpy(moved, memory, size_min(size, malloc_usable_size(memory)));
        wiped_free(memory);
    }
    return moved;
}
