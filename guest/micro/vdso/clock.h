/* The page from which both the kernel and the vDSO tell the time. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

#define CLOCK_SCALE_BITS 32

struct clock_page {
    uint64_t boot_ticks;
    uint64_t scale; /* nanoseconds a tick, as a fixed-point number */
    uint64_t wall_at_boot;
};

static inline uint64_t clock_page_monotonic(const volatile struct clock_page *page)
{
    /* Without the fence, the counter may be read ahead of the code before it. */
    uint32_t low, high;
    __asm__ volatile("lfence; rdtsc" : "=a"(low), "=d"(high));
    uint64_t ticks = ((uint64_t)high << 32 | low) - page->boot_ticks;
    return (uint64_t)((unsigned __int128)ticks * page->scale >> CLOCK_SCALE_BITS);
}

/* False for a clock that needs more than the page. */
static inline bool clock_page_read(const volatile struct clock_page *page, int clock, uint64_t *now)
{
    switch (clock) {
    case CLOCK_REALTIME:
    case CLOCK_REALTIME_COARSE:
    case CLOCK_TAI:
        *now = clock_page_monotonic(page) + page->wall_at_boot;
        return true;
    case CLOCK_MONOTONIC:
    case CLOCK_MONOTONIC_RAW:
    case CLOCK_MONOTONIC_COARSE:
    case CLOCK_BOOTTIME:
        *now = clock_page_monotonic(page);
        return true;
    default:
        return false;
    }
}
