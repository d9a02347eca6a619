/* Loading a guest's kernel. */
#pragma once

#include "devices/guest_memory.h"
#include "support/buffer.h"
#include "support/error.h"

struct elf_target {
    uint16_t machine; /* EM_ */
    uint64_t lowest;  /* every segment lies from here... */
    uint64_t limit;   /* ...to below here */
};

/* Copies each segment to its physical address, in RAM that is still zero. */
MUST_CHECK bool elf_load(struct span file, struct elf_target target,
                         const struct guest_memory *memory, uint64_t *entry, struct error *error);
