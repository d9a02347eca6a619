#include "support/clock.h"

#include <ctype.h>
#include <stdio.h>
#include <time.h>

#include "support/buffer.h"

#define TM_FIRST_YEAR 1900
#define LAST_YEAR 9999
#define START_OF_2501 INT64_C(16756761600)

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

uint64_t clock_since_boot(void)
{
    return read_clock(CLOCK_BOOTTIME);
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

/* Exactly `digits` digits, of a value up to `most`, and then one of the characters in `after`. */
static int take_field(struct reader *reader, size_t digits, int most, const char *after)
{
    struct span field = reader_take_while(reader, isdigit);
    int value = 0;
    for (size_t i = 0; i < size_min(field.length, digits); i++)
        value = value * 10 + (field.data[i] - '0');
    if (field.length != digits || value > most || (*after && !strchr(after, reader_u8(reader))))
        reader->failed = true;
    return value;
}

static uint64_t take_fraction(struct reader *reader)
{
    if (!reader_accept(reader, "."))
        return 0;
    struct span digits = reader_take_while(reader, isdigit);
    reader->failed |= digits.length == 0;
    uint64_t fraction = 0;
    uint64_t unit = SECOND;
    for (size_t i = 0; i < digits.length; i++) {
        unit /= 10;
        fraction += unit * (uint64_t)(digits.data[i] - '0');
    }
    return fraction;
}

/* Seconds east of UTC. */
static int take_zone(struct reader *reader)
{
    int sign = reader_u8(reader);
    if (sign == 'Z' || sign == 'z')
        return 0;
    reader->failed |= sign != '+' && sign != '-';
    int hours = take_field(reader, 2, 23, ":");
    int minutes = take_field(reader, 2, 59, "");
    return (sign == '-' ? -60 : 60) * (hours * 60 + minutes);
}

static bool parse_time(const char *text, time_t *seconds, uint64_t *fraction)
{
    struct reader reader = reader_of(span_of_string(text ?: ""));
    struct tm calendar = {0};
    calendar.tm_year = take_field(&reader, 4, LAST_YEAR, "-") - TM_FIRST_YEAR;
    calendar.tm_mon = take_field(&reader, 2, 12, "-") - 1;
    calendar.tm_mday = take_field(&reader, 2, 31, "Tt ");
    calendar.tm_hour = take_field(&reader, 2, 23, ":");
    calendar.tm_min = take_field(&reader, 2, 59, ":");
    int second = take_field(&reader, 2, 60, "");
    *fraction = take_fraction(&reader);
    int zone = take_zone(&reader);

    /* timegm carries a day that its month lacks into the next month. */
    int month = calendar.tm_mon;
    *seconds = timegm(&calendar) + second - zone;
    return reader_done(&reader) && calendar.tm_mon == month;
}

bool clock_parse_timestamp(const char *text, uint64_t *wall)
{
    time_t seconds;
    uint64_t fraction;
    if (!parse_time(text, &seconds, &fraction) || seconds < 0 || seconds >= START_OF_2501)
        return false;
    *wall = (uint64_t)seconds * SECOND + fraction;
    return true;
}

bool clock_parse_bound(const char *text, uint64_t *wall)
{
    time_t seconds;
    uint64_t fraction;
    if (!parse_time(text, &seconds, &fraction))
        return false;
    if (!clock_parse_timestamp(text, wall))
        *wall = seconds < 0 ? 0 : (START_OF_2501 - 1) * SECOND;
    return true;
}
