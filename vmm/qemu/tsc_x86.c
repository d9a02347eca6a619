#include "vmm/qemu/tsc_x86.h"

#include <poll.h>
#include <x86gprintrin.h>

#include "support/base.h"
#include "support/clock.h"

#define ATTEMPTS 16
#define LEAST_INTERVAL (10 * MILLISECOND)

/* The narrowest of a few brackets, since the scheduler may come between any two readings. */
struct tsc_sample tsc_sample(void)
{
    struct tsc_sample best = {0};
    uint64_t narrowest = UINT64_MAX;
    for (int i = 0; i < ATTEMPTS; i++) {
        uint64_t before = __rdtsc();
        uint64_t time = clock_monotonic();
        uint64_t width = __rdtsc() - before;
        if (width < narrowest) {
            narrowest = width;
            best = (struct tsc_sample){before + width / 2, time};
        }
    }
    return best;
}

uint32_t tsc_khz_since(struct tsc_sample earlier)
{
    while (clock_monotonic() - earlier.time < LEAST_INTERVAL)
        poll(NULL, 0, 1);
    struct tsc_sample now = tsc_sample();
    return (uint32_t)((unsigned __int128)(now.ticks - earlier.ticks) * MILLISECOND /
                      (now.time - earlier.time));
}
