/* All that QEMU's machine starts with, in files of our making that QEMU maps. */
#pragma once

#include "devices/guest_memory.h"
#include "vmm/control.h"

/* It lasts as long as the process. */
struct board {
    enum vmm_guest guest;
    unsigned cpus;
    struct guest_memory memory; /* RAM, then the images */
    int ram;                    /* sealed against resizing, so QEMU cannot take our pages away */
    uint64_t ram_size;
    int firmware;
    int images[VMM_MAX_IMAGES];
    size_t image_count;
};

/* All that QEMU opens. Keeps the descriptors of the images. */
MUST_CHECK bool board_create(struct board *board, const struct order *setup,
                             const struct order_files *images, struct error *error);

/* Before RAM is filled: puts a memfd that QEMU has made in its place. */
MUST_CHECK bool board_replace_ram(struct board *board, int ram, struct error *error);

/* Fills RAM, as layout_load_kernel does. The firmware may run after this. */
MUST_CHECK bool board_load_kernel(struct board *board, int kernel, int initramfs, uint32_t tsc_khz,
                                  struct error *error);

/* Why the guest reset its machine: Linux ends a panic or a restart with a triple fault. */
enum vmm_stop board_reset_cause(const struct board *board);
