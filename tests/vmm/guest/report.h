/* What the tiny guests and their tests agree on. */
#pragma once

#include <stdint.h>

/* What `describe` writes to the log port. Its device tree follows. */
struct boot_report {
    uint64_t code_segment;
    uint64_t flags;
    uint64_t tree_address;
    uint64_t unused_ram; /* a sample of its words, ORed together */
    uint64_t empty_port;
    uint64_t fw_cfg_dma_port; /* QEMU's reads as "QEMU CFG" */
    uint64_t empty_address;
    uint64_t nested_virtualisation; /* CPUID's bits for it */
};

#define FLOOD_SIZE (256 * 1024)

/* The sample comes from here. */
#define UNUSED_RAM_START 0x200000
#define UNUSED_RAM_END 0x400000
