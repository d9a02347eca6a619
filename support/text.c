#include "support/text.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "support/clock.h"

enum {
    HIGH_SURROGATE = 0xd800,
    LOW_SURROGATE = 0xdc00,
    SURROGATES_END = 0xe000,
    FIRST_SUPPLEMENTARY = 0x10000,
    LAST_CHARACTER = 0x10ffff,
};

static bool is_surrogate(uint32_t character)
{
    return character >= HIGH_SURROGATE && character < SURROGATES_END;
}

int32_t text_take_character(struct reader *reader)
{
    static const uint32_t smallest[] = {0, 0x80, 0x800, FIRST_SUPPLEMENTARY};
    struct reader ahead = *reader;
    uint32_t character = reader_u8(&ahead);
    if (character >= 0x80) {
        if (character < 0xc0 || character >= 0xf8)
            return -1;
        unsigned more = character >= 0xf0 ? 3 : character >= 0xe0 ? 2 : 1;
        character &= 0x3fU >> more;
        for (unsigned i = 0; i < more; i++) {
            uint8_t next = reader_u8(&ahead);
            if ((next & 0xc0) != 0x80)
                return -1;
            character = character << 6 | (next & 0x3fU);
        }
        if (character < smallest[more] || character > LAST_CHARACTER || is_surrogate(character))
            return -1;
    }
    if (ahead.failed)
        return -1;
    *reader = ahead;
    return (int32_t)character;
}

void text_put_character(struct buffer *out, uint32_t character)
{
    static const uint8_t lead[] = {0, 0xc0, 0xe0, 0xf0};
    unsigned more = character < 0x80 ? 0 : character < 0x800 ? 1 : character < 0x10000 ? 2 : 3;
    buffer_put_u8(out, (uint8_t)(lead[more] | character >> (6 * more)));
    while (more-- > 0)
        buffer_put_u8(out, (uint8_t)(0x80 | (character >> (6 * more) & 0x3f)));
}

bool text_is_utf8(struct span bytes)
{
    struct reader reader = reader_of(bytes);
    do
        reader_take_while(&reader, isascii);
    while (text_take_character(&reader) >= 0);
    return reader_done(&reader);
}

static int needs_no_escape(int byte)
{
    return byte != 0 && byte != '\\' && isascii(byte);
}

void text_put_escaped(struct buffer *out, struct span bytes)
{
    struct reader reader = reader_of(bytes);
    buffer_put(out, reader_take_while(&reader, needs_no_escape));
    while (!reader_done(&reader)) {
        int32_t character = text_take_character(&reader);
        if (character <= 0)
            buffer_put_format(out, "\\x%02x", character < 0 ? reader_u8(&reader) : 0);
        else if (character == '\\')
            buffer_put_string(out, "\\\\");
        else
            text_put_character(out, (uint32_t)character);
    }
}

bool text_unescape(struct span escaped, struct buffer *out)
{
    for (struct reader reader = reader_of(escaped); !reader_done(&reader);) {
        uint8_t byte = reader_u8(&reader);
        if (byte == '\\' && !reader_accept(&reader, "\\") &&
            !(reader_accept(&reader, "x") && text_from_hex(reader_take(&reader, 2), &byte, 1)))
            return false;
        buffer_put_u8(out, byte);
    }
    return true;
}

static bool moves_text(int32_t character)
{
    return (character >= 0x80 && character <= 0x9f) || character == 0x61c || character == 0x200e ||
           character == 0x200f || (character >= 0x2028 && character <= 0x202e) ||
           (character >= 0x2066 && character <= 0x2069);
}

void text_put_safe(struct buffer *out, struct span bytes)
{
    struct reader reader = reader_of(bytes);
    while (!reader_done(&reader)) {
        int32_t character = text_take_character(&reader);
        if (character < 0)
            buffer_put_format(out, "\\x%02x", reader_u8(&reader));
        else if (character < ' ' || character == 0x7f)
            buffer_put_format(out, "\\x%02x", (unsigned)character);
        else if (moves_text(character))
            buffer_put_format(out, "\\u%04x", (unsigned)character);
        else
            text_put_character(out, (uint32_t)character);
    }
}

static uint32_t take_utf16_unit(struct reader *reader, bool big_endian)
{
    uint16_t unit = reader_u16(reader);
    return big_endian ? __builtin_bswap16(unit) : unit;
}

static int32_t take_utf16(struct reader *reader, bool big_endian)
{
    uint32_t first = take_utf16_unit(reader, big_endian);
    if (!is_surrogate(first))
        return reader->failed ? -1 : (int32_t)first;
    uint32_t second = take_utf16_unit(reader, big_endian);
    if (first >= LOW_SURROGATE || second < LOW_SURROGATE || !is_surrogate(second))
        return -1;
    return (int32_t)(FIRST_SUPPLEMENTARY + ((first - HIGH_SURROGATE) << 10) + second -
                     LOW_SURROGATE);
}

bool text_decode(struct span saved, struct buffer *out, struct error *error)
{
    struct reader reader = reader_of(saved);
    bool big_endian = reader_accept(&reader, "\xfe\xff");
    bool utf16 = big_endian || reader_accept(&reader, "\xff\xfe");
    if (!utf16)
        reader_accept(&reader, TEXT_BYTE_ORDER_MARK);

    size_t line = 1;
    int32_t previous = 0;
    while (!reader_done(&reader)) {
        int32_t character = utf16 ? take_utf16(&reader, big_endian) : text_take_character(&reader);
        if (character <= 0)
            return fail(error, ERROR_CONFIG, "line %zu is not %s text; save the file as UTF-8",
                        line, utf16 ? "UTF-16" : "UTF-8");
        if (character == '\r' || (character == '\n' && previous != '\r')) {
            buffer_put_u8(out, '\n');
            line++;
        } else if (character != '\n') {
            text_put_character(out, (uint32_t)character);
        }
        previous = character;
    }
    return true;
}

struct span text_trim(struct span text)
{
    while (text.length && isspace(text.data[text.length - 1]))
        text.length--;
    struct reader reader = reader_of(text);
    reader_take_while(&reader, isspace);
    return reader.rest;
}

void text_to_hex(char *out, struct span bytes)
{
    static const char digits[] = "0123456789abcdef";
    for (size_t i = 0; i < bytes.length; i++) {
        out[2 * i] = digits[bytes.data[i] >> 4];
        out[2 * i + 1] = digits[bytes.data[i] & 0xf];
    }
    out[2 * bytes.length] = '\0';
}

/* In ASCII, '1', 'A' and 'a' all end in the bits 0001, and only a letter has the bit 0x40. */
static int hex_value(uint8_t digit)
{
    return (digit & 0xf) + 9 * (digit >> 6);
}

bool text_from_hex(struct span text, uint8_t *out, size_t length)
{
    if (text.length != 2 * length)
        return false;
    for (size_t i = 0; i < length; i++) {
        uint8_t high = text.data[2 * i];
        uint8_t low = text.data[2 * i + 1];
        if (!isxdigit(high) || !isxdigit(low))
            return false;
        out[i] = (uint8_t)(hex_value(high) << 4 | hex_value(low));
    }
    return true;
}

bool text_parse_u64(struct span text, uint64_t *value)
{
    *value = 0;
    for (size_t i = 0; i < text.length; i++) {
        if (!isdigit(text.data[i]) || __builtin_mul_overflow(*value, 10, value) ||
            __builtin_add_overflow(*value, text.data[i] - '0', value))
            return false;
    }
    return text.length > 0;
}

struct unit {
    const char *name;
    uint64_t worth;
};

static const struct unit *find_unit(const struct unit *units, struct span name)
{
    for (; units->name; units++) {
        if (strlen(units->name) == name.length &&
            strncasecmp(units->name, (const char *)name.data, name.length) == 0)
            return units;
    }
    return NULL;
}

/* Takes DIGITS[.DIGITS][ ]UNIT, and adds what it is worth to `total`. */
static bool add_quantity(struct reader *reader, const struct unit *units, uint64_t *total)
{
    uint64_t whole;
    if (!text_parse_u64(reader_take_while(reader, isdigit), &whole))
        return false;
    uint64_t numerator = 0;
    struct span fraction = {0};
    if (reader_accept(reader, ".")) {
        fraction = reader_take_while(reader, isdigit);
        if (!text_parse_u64(fraction, &numerator))
            return false;
    }
    reader_accept(reader, " ");
    const struct unit *unit = find_unit(units, reader_take_while(reader, isalpha));
    if (!unit)
        return false;

    unsigned __int128 part = (unsigned __int128)numerator * unit->worth;
    for (size_t i = 0; i < fraction.length; i++)
        part /= 10;
    return !__builtin_mul_overflow(whole, unit->worth, &whole) &&
           !__builtin_add_overflow(*total, whole + part, total);
}

bool text_parse_size(const char *text, uint64_t *bytes, struct error *error)
{
    static const struct unit units[] = {
        {"", 1},      {"b", 1},         {"k", KIB},        {"kb", KIB},        {"kib", KIB},
        {"m", MIB},   {"mb", MIB},      {"mib", MIB},      {"g", GIB},         {"gb", GIB},
        {"gib", GIB}, {"t", KIB * GIB}, {"tb", KIB * GIB}, {"tib", KIB * GIB}, {0},
    };
    struct reader reader = reader_of(span_of_string(text));
    *bytes = 0;
    if (!add_quantity(&reader, units, bytes) || !reader_done(&reader))
        return fail(error, ERROR_USAGE, "'%s' is not a size; write it like 512K, 256M or 2G", text);
    return true;
}

bool text_parse_duration(const char *text, uint64_t *nanoseconds, struct error *error)
{
    static const struct unit units[] = {
        {"", SECOND},         {"ms", MILLISECOND},   {"s", SECOND}, {"m", 60 * SECOND},
        {"h", 3600 * SECOND}, {"d", 86400 * SECOND}, {0},
    };
    struct reader reader = reader_of(span_of_string(text));
    *nanoseconds = 0;
    /* Only a number that stands alone may lack its unit: 1h30 is not an hour and 30 seconds. */
    for (bool first = true; add_quantity(&reader, units, nanoseconds); first = false) {
        bool has_unit = isalpha((unsigned char)text[strlen(text) - reader.rest.length - 1]);
        if (reader_done(&reader) && (has_unit || first))
            return true;
        if (!has_unit)
            break;
    }
    return fail(error, ERROR_USAGE, "'%s' is not a duration; write it like 500ms, 30s, 5m or 1h30m",
                text);
}
