/* The flattened device tree of guest/abi/machine_x86.h. */
#pragma once

#include "devices/guest_memory.h"

/* Writable regions are RAM, and the others are images. `size` is enough for any machine. */
void tree_write(void *tree, int size, const struct guest_memory *memory, uint32_t tsc_khz);
