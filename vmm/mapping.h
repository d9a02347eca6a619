/* The host memory behind a guest. Mappings start on a huge page, and last as long as the VMM. */
#pragma once

#include "support/buffer.h"
#include "support/error.h"

#define SMALL_PAGE (4 * KIB)
#define HUGE_PAGE (2 * MIB)

/* Zeroed, private, and left out of core dumps. */
uint8_t *mapping_new_ram(uint64_t size, struct error *error);

/* Read-only. Refuses a file that is empty, or that anyone could still change. */
MUST_CHECK bool mapping_of_sealed(int file, const char *name, struct span *bytes,
                                  struct error *error);
