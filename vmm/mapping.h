/*
 * The host memory behind a guest. Mappings last as long as the VMM. They start on a huge page,
 * since KVM uses one only where the host's address and the guest's are aligned alike.
 */
#pragma once

#include "support/buffer.h"
#include "support/error.h"
#include "support/pages.h"

/* Zeroed, private, and left out of core dumps. */
uint8_t *mapping_new_ram(uint64_t size, struct error *error);

/* Read-only. Refuses a file that is empty, or that anyone could still change. */
MUST_CHECK bool mapping_of_sealed(int file, const char *name, struct span *bytes,
                                  struct error *error);
