/* The machine, as its device tree describes it: see guest/abi/machine_x86.h. */
#pragma once

#include "guest/micro/lib/base.h"

#define MACHINE_MOST_IMAGES 2

struct region {
    physical_address start;
    physical_address end;
};

struct machine {
    struct region low_ram;
    struct region high_ram; /* empty unless RAM reaches the hole */
    struct region images[MACHINE_MOST_IMAGES];
    struct region device;
    uint32_t device_vector;
    uint32_t tsc_khz;
    uint32_t apic_khz;
};

/* Panics if anything is missing. */
void machine_read(const void *tree, struct machine *machine);
