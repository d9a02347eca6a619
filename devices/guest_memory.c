#include "devices/guest_memory.h"

void guest_memory_add(struct guest_memory *memory, struct guest_region region)
{
    INVARIANT(memory->count < GUEST_MEMORY_MAX_REGIONS);
    INVARIANT(region.size <= UINT64_MAX - region.address);
    memory->regions[memory->count++] = region;
}

void *guest_memory_at(const struct guest_memory *memory, uint64_t address, uint64_t length,
                      enum guest_access access)
{
    for (size_t i = 0; i < memory->count; i++) {
        const struct guest_region *region = &memory->regions[i];
        if (address < region->address || address - region->address >= region->size)
            continue;
        uint64_t offset = address - region->address;
        if (length > region->size - offset || access > region->access)
            return NULL;
        return region->host + offset;
    }
    return NULL;
}
