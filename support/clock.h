/* Time, always in nanoseconds. */
#pragma once

#include "support/base.h"

#define MILLISECOND UINT64_C(1000000)
#define SECOND UINT64_C(1000000000)

/* For intervals and deadlines: never steps back. */
uint64_t clock_monotonic(void);

/* Since the host's boot, with any time that it slept. It never steps either. */
uint64_t clock_since_boot(void);

/* Since 1970, for evidence and for the guest's calendar. */
uint64_t clock_wall(void);

/* RFC 3339 in UTC, to the millisecond: 2026-01-02T03:04:05.678Z. */
struct timestamp {
    char text[32];
};
struct timestamp clock_timestamp(uint64_t wall);

/* Any RFC 3339 time from 1970 to 2500, with its zone. `text` may be NULL. */
MUST_CHECK bool clock_parse_timestamp(const char *text, uint64_t *wall);

/* The same, but a time outside those years, as in 9999-12-31 for "never", becomes the nearest. */
MUST_CHECK bool clock_parse_bound(const char *text, uint64_t *wall);
