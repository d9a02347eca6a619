/* What a partition's processes use, as the host's kernel counts it: this one, the VMM and QEMU. */
#pragma once

#include "vmm/vmm.h"

/* Resident bytes, so a page that processes share counts for each. */
uint64_t usage_memory(const struct vmm *vmm);

/* Adds their processor time. False, with errno, if that of one could not be read. */
bool usage_add_cpu(const struct vmm *vmm, uint64_t *nanoseconds);
