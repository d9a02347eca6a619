/*
 * Linux's 64-bit boot protocol, for every backend: it needs only the guest's memory. Enter the
 * kernel as the micro kernel is entered, with BOOT_PARAMETERS in %rsi.
 */
#pragma once

#include "devices/guest_memory.h"
#include "support/buffer.h"
#include "support/error.h"

/* Puts both in RAM that is still zero. `kernel` is a vmlinux or a bzImage, and is hostile. */
MUST_CHECK bool linux_load(const struct guest_memory *memory, struct span kernel,
                           struct span initramfs, uint64_t *entry, struct error *error);

/* Once the images are in `memory` too: writes the memory map, the MP table and the command line. */
void linux_describe(const struct guest_memory *memory, unsigned cpus, uint32_t tsc_khz);

/* After a triple fault: whether that was Linux's way to end a panic. */
bool linux_has_panicked(const struct guest_memory *memory);
