#include "guest/micro/lib/base.h"

struct output {
    char *text;
    size_t room; /* not counting the NUL */
    size_t length;
};

struct field {
    bool left_aligned;
    char padding;
    size_t width;
    size_t precision;
    bool is_long;
};

static void put(struct output *output, char character)
{
    if (output->length < output->room)
        output->text[output->length++] = character;
}

static void put_field(struct output *output, const struct field *field, const char *text,
                      size_t length)
{
    for (size_t i = length; !field->left_aligned && i < field->width; i++)
        put(output, field->padding);
    for (size_t i = 0; i < length; i++)
        put(output, text[i]);
    for (size_t i = length; field->left_aligned && i < field->width; i++)
        put(output, ' ');
}

static void put_number(struct output *output, const struct field *field, uint64_t magnitude,
                       unsigned base, bool negative)
{
    char digits[24];
    size_t start = sizeof digits;
    do {
        digits[--start] = "0123456789abcdef"[magnitude % base];
        magnitude /= base;
    } while (magnitude);
    if (negative)
        digits[--start] = '-';
    put_field(output, field, &digits[start], sizeof digits - start);
}

/* Returns the place of the conversion's letter. */
static const char *parse_field(const char *pattern, struct field *field, va_list *arguments)
{
    *field = (struct field){.padding = ' ', .precision = PTRDIFF_MAX};
    for (; *pattern == '-' || *pattern == '0'; pattern++) {
        if (*pattern == '-')
            field->left_aligned = true;
        else
            field->padding = '0';
    }
    for (; *pattern >= '0' && *pattern <= '9'; pattern++)
        field->width = field->width * 10 + (size_t)(*pattern - '0');
    if (pattern[0] == '.' && pattern[1] == '*') {
        field->precision = (size_t)va_arg(*arguments, int);
        pattern += 2;
    }
    for (; *pattern == 'l' || *pattern == 'z'; pattern++)
        field->is_long = true;
    return pattern;
}

static void put_conversion(struct output *output, const struct field *field, char letter,
                           va_list *arguments)
{
    if (letter == 's') {
        const char *text = va_arg(*arguments, const char *);
        put_field(output, field, text, strnlen(text, field->precision));
    } else if (letter == 'c') {
        put(output, (char)va_arg(*arguments, int));
    } else if (letter == 'd') {
        long value = field->is_long ? va_arg(*arguments, long) : (long)va_arg(*arguments, int);
        put_number(output, field, value < 0 ? -(uint64_t)value : (uint64_t)value, 10, value < 0);
    } else if (letter == 'u' || letter == 'o' || letter == 'x') {
        uint64_t value =
            field->is_long ? va_arg(*arguments, uint64_t) : (uint64_t)va_arg(*arguments, unsigned);
        put_number(output, field, value, letter == 'x' ? 16 : letter == 'o' ? 8 : 10, false);
    } else {
        INVARIANT(letter == '%');
        put(output, letter);
    }
}

size_t format_list(char *out, size_t size, const char *pattern, va_list arguments)
{
    if (size == 0)
        return 0;
    struct output output = {.text = out, .room = size - 1};
    va_list rest;
    va_copy(rest, arguments);
    for (; *pattern; pattern++) {
        if (*pattern == '%') {
            struct field field;
            pattern = parse_field(pattern + 1, &field, &rest);
            put_conversion(&output, &field, *pattern, &rest);
        } else {
            put(&output, *pattern);
        }
    }
    va_end(rest);
    out[output.length] = '\0';
    return output.length;
}

size_t format(char *out, size_t size, const char *pattern, ...)
{
    va_list arguments;
    va_start(arguments, pattern);
    size_t length = format_list(out, size, pattern, arguments);
    va_end(arguments);
    return length;
}
