/* Backslash escapes, after "ANSI-C Quoting" in bash(1). */
#include <ctype.h>

#include "guard/shell/syntax.h"
#include "support/text.h"

#define LAST_CHARACTER 0x10ffff
#define CONTROL_MASK 0x1f

/* False, and nothing is taken, if no digit comes next. */
static bool take_number(struct reader *reader, uint32_t base, size_t most, uint32_t *value)
{
    static const char digits[] = "0123456789abcdef";
    size_t count = 0;
    for (*value = 0; count < most && reader->rest.length > 0; count++) {
        const char *digit = memchr(digits, tolower(reader_peek(reader)), base);
        if (!digit)
            break;
        *value = *value * base + (uint32_t)(digit - digits);
        reader_u8(reader);
    }
    return count > 0;
}

static bool put_escape(struct buffer *out, struct reader *reader)
{
    static const char letters[] = "abeEfnrtv\\'\"?";
    static const char meanings[] = "\a\b\033\033\f\n\r\t\v\\'\"?";
    uint32_t value;
    if (take_number(reader, 8, 3, &value)) {
        buffer_put_u8(out, (uint8_t)value);
        return true;
    }
    uint8_t letter = reader_u8(reader);
    const char *simple = memchr(letters, letter, sizeof letters - 1);
    if (simple)
        buffer_put_u8(out, (uint8_t)meanings[simple - letters]);
    else if (letter == 'x' && take_number(reader, 16, 2, &value))
        buffer_put_u8(out, (uint8_t)value);
    else if (tolower(letter) == 'u' && take_number(reader, 16, letter == 'u' ? 4 : 8, &value))
        text_put_character(out, value < LAST_CHARACTER ? value : LAST_CHARACTER);
    else if (letter == 'c' && reader->rest.length > 0)
        buffer_put_u8(out, reader_u8(reader) & CONTROL_MASK);
    else
        return false;
    return true;
}

void shell_put_unescaped(struct buffer *out, struct span text)
{
    for (struct reader reader = reader_of(text); !reader_done(&reader);) {
        uint8_t byte = reader_u8(&reader);
        struct reader ahead = reader;
        if (byte == '\\' && put_escape(out, &ahead))
            reader = ahead;
        else
            buffer_put_u8(out, byte);
    }
}
