/* What lies where in a guest's memory. It is the same under every backend, and needs no KVM. */
#pragma once

#include "devices/guest_memory.h"
#include "vmm/vmm.h"

/* Adds `size` bytes of `ram` to an empty `memory`, around the hole. */
void layout_add_ram(struct guest_memory *memory, uint8_t *ram, uint64_t size);

/* Maps a sealed file, and adds it after all else. */
MUST_CHECK bool layout_add_image(struct guest_memory *memory, enum vmm_guest guest, int image,
                                 struct error *error);

/* The kernel may be a container's, so call this in the jail. Only Linux has an `initramfs`. */
MUST_CHECK bool layout_load_kernel(const struct guest_memory *memory, enum vmm_guest guest,
                                   int kernel, int initramfs, uint64_t *entry, struct error *error);

/* Once the images are added: describes the machine at BOOT_TREE, as its kernel expects. */
void layout_describe(const struct guest_memory *memory, enum vmm_guest guest, unsigned cpus,
                     uint32_t tsc_khz);
