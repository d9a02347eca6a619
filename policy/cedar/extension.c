#include "policy/cedar/extension.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <limits.h>
#include <string.h>
#include <time.h>

#include "support/text.h"

#define DECIMAL_PLACES 4
#define DECIMAL_ONE 10000
#define TM_FIRST_YEAR 1900

bool cedar_parse_ip(struct span text, struct cedar_ip *ip)
{
    struct reader reader = reader_of(text);
    struct span address = reader_until(&reader, '/');
    bool six = span_has(address, ':');
    char terminated[INET6_ADDRSTRLEN] = {0};
    /* Cedar has no IPv4 address within an IPv6 one. */
    if (address.length == 0 || address.length >= sizeof terminated || span_has(address, '\0') ||
        (six && span_has(address, '.')))
        return false;
    memcpy(terminated, address.data, address.length);
    *ip = (struct cedar_ip){.bits = six ? CEDAR_IPV6_BITS : CEDAR_IPV4_BITS};
    if (inet_pton(six ? AF_INET6 : AF_INET, terminated, ip->address) != 1)
        return false;

    uint64_t prefix = ip->bits;
    if (address.length < text.length) {
        bool padded = reader.rest.length > 1 && reader_peek(&reader) == '0';
        if (padded || !text_parse_u64(reader.rest, &prefix) || prefix > ip->bits)
            return false;
    }
    ip->prefix = (uint8_t)prefix;
    return true;
}

bool cedar_ip_is_within(const struct cedar_ip *ip, const struct cedar_ip *range)
{
    if (ip->bits != range->bits || ip->prefix < range->prefix)
        return false;
    size_t whole = range->prefix / CHAR_BIT;
    unsigned partial = range->prefix % CHAR_BIT;
    if (memcmp(ip->address, range->address, whole) != 0)
        return false;
    return partial == 0 ||
           (ip->address[whole] ^ range->address[whole]) >> (CHAR_BIT - partial) == 0;
}

static bool apply_sign(bool negative, __int128 magnitude, int64_t *value)
{
    return !__builtin_mul_overflow(magnitude, negative ? -1 : 1, value);
}

bool cedar_parse_decimal(struct span text, int64_t *value)
{
    struct reader reader = reader_of(text);
    bool negative = reader_accept(&reader, "-");
    uint64_t whole;
    uint64_t fraction;
    if (!text_parse_u64(reader_until(&reader, '.'), &whole) ||
        !text_parse_u64(reader.rest, &fraction) || reader.rest.length > DECIMAL_PLACES)
        return false;
    for (size_t places = reader.rest.length; places < DECIMAL_PLACES; places++)
        fraction *= 10;
    return apply_sign(negative, (__int128)whole * DECIMAL_ONE + fraction, value);
}

/* Takes `before`, then exactly `digits` digits that are worth at most `largest`. */
static int take_field(struct reader *reader, const char *before, size_t digits, int largest)
{
    uint64_t value;
    if (reader_accept(reader, before) && text_parse_u64(reader_take(reader, digits), &value) &&
        value <= (uint64_t)largest)
        return (int)value;
    reader->failed = true;
    return 0;
}

static int64_t take_date(struct reader *reader)
{
    int year = take_field(reader, "", 4, 9999);
    int month = take_field(reader, "-", 2, 12) - 1;
    int day = take_field(reader, "-", 2, 31);
    struct tm date = {.tm_year = year - TM_FIRST_YEAR, .tm_mon = month, .tm_mday = day};
    int64_t seconds = timegm(&date);
    /* timegm moves a day that does not exist into a month where it does. */
    if (date.tm_mon != month)
        reader->failed = true;
    return seconds * CEDAR_SECOND;
}

static int64_t take_zone(struct reader *reader)
{
    if (reader_accept(reader, "Z"))
        return 0;
    bool west = reader_peek(reader) == '-';
    int64_t offset = take_field(reader, west ? "-" : "+", 2, 23) * CEDAR_HOUR;
    offset += take_field(reader, "", 2, 59) * CEDAR_MINUTE;
    return west ? -offset : offset;
}

bool cedar_parse_datetime(struct span text, int64_t *value)
{
    struct reader reader = reader_of(text);
    *value = take_date(&reader);
    if (reader_done(&reader))
        return true;
    *value += take_field(&reader, "T", 2, 23) * CEDAR_HOUR;
    *value += take_field(&reader, ":", 2, 59) * CEDAR_MINUTE;
    *value += take_field(&reader, ":", 2, 59) * CEDAR_SECOND;
    if (reader_peek(&reader) == '.')
        *value += take_field(&reader, ".", 3, 999);
    *value -= take_zone(&reader);
    return reader_done(&reader);
}

bool cedar_parse_duration(struct span text, int64_t *value)
{
    static const struct {
        const char *name;
        int64_t worth;
    } units[] = {
        {"d", CEDAR_DAY}, {"h", CEDAR_HOUR}, {"m", CEDAR_MINUTE}, {"s", CEDAR_SECOND}, {"ms", 1},
    };
    struct reader reader = reader_of(text);
    bool negative = reader_accept(&reader, "-");
    __int128 total = 0;
    size_t unit = 0;
    do {
        uint64_t count;
        if (!text_parse_u64(reader_take_while(&reader, isdigit), &count))
            return false;
        struct span name = reader_take_while(&reader, isalpha);
        while (unit < COUNT_OF(units) && !span_is(name, units[unit].name))
            unit++;
        if (unit == COUNT_OF(units))
            return false;
        total += (__int128)count * units[unit++].worth;
    } while (!reader_done(&reader));
    return apply_sign(negative, total, value);
}
