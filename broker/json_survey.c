#include "broker/json_survey.h"

#include "support/text.h"

enum {
    ESCAPE_LENGTH = sizeof "\\u0000" - 1,
    SURROGATE_MASK = 0xfc00,
    HIGH_SURROGATE = 0xd800,
    LOW_SURROGATE = 0xdc00,
};

/* Takes a \uXXXX if one comes next, and otherwise returns -1. */
static int32_t take_code_unit(struct reader *text)
{
    struct reader ahead = *text;
    uint8_t bytes[2];
    if (!reader_accept(&ahead, "\\u") ||
        !text_from_hex(reader_take(&ahead, 2 * sizeof bytes), bytes, sizeof bytes))
        return -1;
    *text = ahead;
    return bytes[0] << 8 | bytes[1];
}

/* False if the escape that it takes stands for nothing that a C string of UTF-8 can hold. */
static bool take_escape(struct reader *text)
{
    int32_t unit = take_code_unit(text);
    if (unit < 0) {
        reader_take(text, 2);
        return true;
    }
    if ((unit & SURROGATE_MASK) != HIGH_SURROGATE)
        return unit != 0 && (unit & SURROGATE_MASK) != LOW_SURROGATE;
    struct reader ahead = *text;
    if ((take_code_unit(&ahead) & SURROGATE_MASK) != LOW_SURROGATE)
        return false;
    *text = ahead;
    return true;
}

static int is_plain(int byte)
{
    return byte != '"' && byte != '\\';
}

size_t json_survey(struct span whole, struct buffer *mended)
{
    struct reader text = reader_of(whole);
    size_t values = 1;
    while (text.rest.length > 0 && !text.failed) {
        uint8_t byte = reader_u8(&text);
        values += byte == ',' || byte == '[' || byte == '{';
        while (byte == '"' && !text.failed) {
            reader_take_while(&text, is_plain);
            size_t offset = whole.length - text.rest.length;
            if (reader_peek(&text) != '\\') {
                reader_u8(&text);
                break;
            }
            if (take_escape(&text))
                continue;
            if (mended->length == 0)
                buffer_put(mended, whole);
            buffer_patch(mended, offset, span_of("\\ufffd", ESCAPE_LENGTH));
        }
    }
    return values;
}
