/* The guest's physical memory, as this process maps it. The guest may change it at any moment. */
#pragma once

#include "support/base.h"

#define GUEST_MEMORY_MAX_REGIONS 16

enum guest_access {
    GUEST_READ,
    GUEST_WRITE
};

struct guest_region {
    uint64_t address;
    uint64_t size;
    uint8_t *host;
    enum guest_access access; /* the most that it allows */
};

/* Starts as {0}. */
struct guest_memory {
    struct guest_region regions[GUEST_MEMORY_MAX_REGIONS];
    size_t count;
};

void guest_memory_add(struct guest_memory *memory, struct guest_region region);

/*
 * The only way from a guest's address to a pointer. NULL unless the whole range lies within one
 * region that allows `access`.
 */
void *guest_memory_at(const struct guest_memory *memory, uint64_t address, uint64_t length,
                      enum guest_access access);
