#include "support/clock.h"

#include <stdio.h>
#include <time.h>

#include "support/base.h"

static uint64_t read_clock(clockid_t clock)
{
    struct timespec now;
    INVARIANT(clock_gettime(clock, &now) == 0);
    return (uint64_t)now.tv_sec * SECOND + (uint64_t)now.tv_nsec;
}

uint64_t clock_monotonic(void)
{
    return read_clock(CLOCK_MONOTONIC);
}

uint64_t clock_wall(void)
{
    return read_clock(CLOCK_REALTIME);
}

struct timestamp clock_timestamp(uint64_t wall)
{
    time_t seconds = (time_t)(wall / SECOND);
    struct tm calendar;
    INVARIANT(gmtime_r(&seconds, &calendar) != NULL);

    struct timestamp stamp;
    size_t used = strftime(stamp.text, sizeof stamp.text, "%Y-%m-%dT%H:%M:%S", &calendar);
    snprintf(stamp.text + used, sizeof stamp.text - used, ".%03uZ",
             (unsigned)(wall % SECOND / MILLISECOND));
    return stamp;
}
