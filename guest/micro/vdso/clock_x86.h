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
    uint64_t boot_ticks;
    uint32_t low, high;
    /* The guest may wake on another machine, with another counter, between any two of these. */
    do {
        boot_ticks = page->boot_ticks;
        /* Without the fence, the counter may be read ahead of the code before it. */
        __asm__ volatile("lfence; rdtsc" : "=a"(low), "=d"(high));
    } while (page->boot_ticks != boot_ticks);
    uint64_t ticks = ((uint64_t)high << 32 | low) - boot_ticks;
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
