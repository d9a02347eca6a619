/* What the `describe` guest writes to the log port. Its device tree follows. */
#pragma once

#include <stdint.h>

struct boot_report {
    uint64_t code_segment;
    uint64_t flags;
    uint64_t tree_address;
    uint64_t unused_ram; /* a sample of its words, ORed together */
    uint64_t empty_port;
    uint64_t empty_address;
    uint64_t nested_virtualisation; /* CPUID's bits for it */
};

/* The sample comes from here. */
#define UNUSED_RAM_START 0x200000
#define UNUSED_RAM_END 0x400000
