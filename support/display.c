#include "support/display.h"

#include "support/text.h"

#define DELETE 0x7f

static size_t length_of_character(uint8_t first)
{
    return first >= 0xf0 ? 4 : first >= 0xe0 ? 3 : first >= 0xc0 ? 2 : 1;
}

static bool continues_character(uint8_t byte)
{
    return (byte & 0xc0) == 0x80;
}

void display_finish(struct display *display, struct buffer *out)
{
    text_put_safe(out, span_of(display->begun, TAKE(display->begun_length)));
}

static void put_line_end(struct display *display, struct buffer *out, uint8_t byte)
{
    if (byte == '\r' ? display->in_line : !display->has_returned)
        buffer_put_u8(out, '\n');
    display->has_returned = byte == '\r' && (display->in_line || display->has_returned);
    display->in_line = false;
}

static void put_byte(struct display *display, struct buffer *out, uint8_t byte)
{
    if (!continues_character(byte))
        display_finish(display, out);
    if (byte == '\r' || byte == '\n') {
        put_line_end(display, out, byte);
        return;
    }
    display->in_line = true;
    display->has_returned = false;
    if (byte == '\t' || (byte >= ' ' && byte < DELETE)) {
        buffer_put_u8(out, byte);
    } else if (byte == DELETE) {
        buffer_put_string(out, "\\u007f"); /* the only one of ASCII that JSON leaves bare */
    } else {
        display->begun[display->begun_length++] = byte;
        if (display->begun_length == length_of_character(display->begun[0]))
            display_finish(display, out);
    }
}

void display_put(struct display *display, struct buffer *out, struct span piece)
{
    for (size_t i = 0; i < piece.length; i++)
        put_byte(display, out, piece.data[i]);
}
