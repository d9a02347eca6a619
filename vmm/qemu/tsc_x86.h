/* The rate of the host's time-stamp counter, which QEMU passes on unscaled, emulating or not. */
#pragma once

#include <stdint.h>

struct tsc_sample {
    uint64_t ticks;
    uint64_t time;
};

struct tsc_sample tsc_sample(void);

/* Waits, if `earlier` is too recent to give the rate within a few parts in a million. */
uint32_t tsc_khz_since(struct tsc_sample earlier);
