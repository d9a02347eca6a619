/* The Linux guest's kernel command line, which is the same under every backend. */
#pragma once

#include "support/buffer.h"

struct linux_image {
    uint64_t address; /* see LINUX_IMAGE_ALIGNMENT */
    uint64_t size;
};

/* What Linux cannot find out for itself, or only slowly. */
struct linux_machine {
    uint32_t tsc_khz;        /* 0 leaves the kernel to measure it */
    uint64_t virtio_address; /* 0 where the backend appends virtio_mmio.device= itself */
    unsigned virtio_irq;
    const struct linux_image *images; /* in the order of their numbers, which is by address */
    size_t image_count;
};

void command_line_put(struct buffer *line, const struct linux_machine *machine);
