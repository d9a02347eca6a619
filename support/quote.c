#include "support/quote.h"

#include <ctype.h>

#include "support/text.h"

static bool is_inert(struct span text)
{
    AUTO_BUFFER struct buffer safe = {0};
    text_put_safe(&safe, text);
    return span_equal(buffer_span(&safe), text);
}

void quote_for_cedar(struct buffer *out, struct span text)
{
    buffer_put_u8(out, '"');
    for (struct reader reader = reader_of(text); !reader_done(&reader);) {
        struct span before = reader.rest;
        int32_t character = text_take_character(&reader);
        INVARIANT(character >= 0);
        struct span bytes = span_of(before.data, before.length - reader.rest.length);
        if (character == '"' || character == '\\')
            buffer_put_format(out, "\\%c", character);
        else if (is_inert(bytes))
            buffer_put(out, bytes);
        else
            buffer_put_format(out, "\\u{%x}", (unsigned)character);
    }
    buffer_put_u8(out, '"');
}

static int is_plain(int byte)
{
    return isalnum(byte) || (byte && strchr("/._-+:=@,", byte));
}

void quote_for_shell(struct buffer *out, struct span word)
{
    struct reader reader = reader_of(word);
    if (word.length > 0 && reader_take_while(&reader, is_plain).length == word.length) {
        buffer_put(out, word);
        return;
    }
    bool is_literal = is_inert(word);
    buffer_put_string(out, is_literal ? "'" : "$'");
    for (reader = reader_of(word); !reader_done(&reader);) {
        uint8_t byte = reader_u8(&reader);
        if (is_literal && byte == '\'')
            buffer_put_string(out, "'\\''");
        else if (is_literal || is_plain(byte))
            buffer_put_u8(out, byte);
        else
            buffer_put_format(out, "\\%03o", byte);
    }
    buffer_put_u8(out, '\'');
}
