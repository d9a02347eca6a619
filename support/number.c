#include "support/number.h"

#include <ctype.h>
#include <inttypes.h>

#include "support/text.h"

enum {
    MAX_PLAIN_DIGITS = 63,
    MAX_LEADING_ZEROS = 5,
};

static int is_zero(int byte)
{
    return byte == '0';
}

/* False if it is too large to work with. */
static bool take_exponent(struct reader *reader, int64_t *exponent)
{
    *exponent = 0;
    if (!reader_accept(reader, "e") && !reader_accept(reader, "E"))
        return true;
    bool negative = reader_accept(reader, "-");
    reader_accept(reader, "+");
    uint64_t size;
    if (!text_parse_u64(reader->rest, &size) || size > INT32_MAX)
        return false;
    *exponent = negative ? -(int64_t)size : (int64_t)size;
    return true;
}

static void put_zeros(struct buffer *out, int64_t count)
{
    for (; count > 0; count--)
        buffer_put_u8(out, '0');
}

static void put_with_point(struct buffer *out, struct span digits, uint64_t before)
{
    struct reader reader = reader_of(digits);
    buffer_put(out, reader_take(&reader, before));
    if (reader.rest.length > 0)
        buffer_put_u8(out, '.');
    buffer_put(out, reader.rest);
}

/* The value is 0.DIGITS times ten to the power of `point`. */
static void put_magnitude(struct buffer *out, struct span digits, int64_t point)
{
    int64_t count = (int64_t)digits.length;
    if (point > MAX_PLAIN_DIGITS || point < -MAX_LEADING_ZEROS) {
        put_with_point(out, digits, 1);
        buffer_put_format(out, "e%+" PRId64, point - 1);
    } else if (point <= 0) {
        buffer_put_string(out, "0.");
        put_zeros(out, -point);
        buffer_put(out, digits);
    } else {
        put_with_point(out, digits, (uint64_t)(point < count ? point : count));
        put_zeros(out, point - count);
    }
}

void number_put_normal(struct buffer *out, struct span number)
{
    struct reader reader = reader_of(number);
    bool negative = reader_accept(&reader, "-");
    AUTO_BUFFER struct buffer written = {0};
    buffer_put(&written, reader_take_while(&reader, isdigit));
    int64_t point = (int64_t)written.length;
    if (reader_accept(&reader, "."))
        buffer_put(&written, reader_take_while(&reader, isdigit));

    struct reader digits = reader_of(buffer_span(&written));
    point -= (int64_t)reader_take_while(&digits, is_zero).length;
    while (digits.rest.length > 0 && is_zero(digits.rest.data[digits.rest.length - 1]))
        digits.rest.length--;

    int64_t exponent;
    if (digits.rest.length == 0) {
        buffer_put_u8(out, '0');
    } else if (!take_exponent(&reader, &exponent)) {
        buffer_put(out, number);
    } else {
        buffer_put_string(out, negative ? "-" : "");
        put_magnitude(out, digits.rest, point + exponent);
    }
}
