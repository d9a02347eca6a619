#include "policy/path.h"

#include <ctype.h>
#include <string.h>

#include "support/text.h"

bool path_is_normal(struct span path)
{
    struct reader reader = reader_of(path);
    if (!reader_accept(&reader, "/") || span_has(path, '\0'))
        return false;
    if (path.length > 1 && path.data[path.length - 1] == '/')
        return false;
    while (!reader_done(&reader)) {
        struct span component = reader_until(&reader, '/');
        if (component.length == 0 || span_is(component, ".") || span_is(component, ".."))
            return false;
    }
    return true;
}

bool path_is_within(struct span path, struct span folder)
{
    struct reader reader = reader_of(path);
    if (!span_equal(reader_take(&reader, folder.length), folder))
        return false;
    return reader_done(&reader) || reader_peek(&reader) == '/' || span_is(folder, "/");
}

struct span path_parent(struct span path)
{
    const uint8_t *slash = path.length ? memrchr(path.data, '/', path.length) : NULL;
    return span_of(path.data, slash ? (size_t)(slash - path.data) : 0);
}

struct span path_name(struct span path)
{
    struct reader reader = reader_of(path);
    reader_take(&reader, path_parent(path).length);
    reader_accept(&reader, "/");
    return reader.rest;
}

/*
 * What a character becomes, where that is ASCII or nothing: Unicode's full case folding, and its
 * default ignorable characters, which HFS+ and some versions of ext4 leave out of a name.
 */
static const char *fold_to_ascii(int32_t character)
{
    static const struct {
        int32_t first;
        int32_t last;
        const char *folded;
    } folds[] = {
        {0x00df, 0x00df, "ss"},  {0x1e9e, 0x1e9e, "ss"}, {0x017f, 0x017f, "s"},
        {0x212a, 0x212a, "k"},   {0x0131, 0x0131, "i"},  {0xfb00, 0xfb00, "ff"},
        {0xfb01, 0xfb01, "fi"},  {0xfb02, 0xfb02, "fl"}, {0xfb03, 0xfb03, "ffi"},
        {0xfb04, 0xfb04, "ffl"}, {0xfb05, 0xfb06, "st"}, {0x00ad, 0x00ad, ""},
        {0x034f, 0x034f, ""},    {0x061c, 0x061c, ""},   {0x115f, 0x1160, ""},
        {0x17b4, 0x17b5, ""},    {0x180b, 0x180f, ""},   {0x200b, 0x200f, ""},
        {0x202a, 0x202e, ""},    {0x2060, 0x206f, ""},   {0x3164, 0x3164, ""},
        {0xfe00, 0xfe0f, ""},    {0xfeff, 0xfeff, ""},   {0xffa0, 0xffa0, ""},
        {0xfff0, 0xfff8, ""},    {0x1bca0, 0x1bca3, ""}, {0x1d173, 0x1d17a, ""},
        {0xe0000, 0xe0fff, ""},
    };
    for (size_t i = 0; i < COUNT_OF(folds); i++) {
        if (character >= folds[i].first && character <= folds[i].last)
            return folds[i].folded;
    }
    return NULL;
}

static void put_folded_character(struct buffer *out, struct reader *reader)
{
    int32_t character = text_take_character(reader);
    const char *folded = fold_to_ascii(character);
    if (character < 0)
        buffer_put_u8(out, reader_u8(reader));
    else if (folded)
        buffer_put_string(out, folded);
    else
        text_put_character(out, (uint32_t)character);
}

static void put_folded_component(struct buffer *out, struct span component)
{
    size_t start = out->length;
    struct reader reader = reader_of(component);
    buffer_put(out, reader_take_while(&reader, isascii));
    while (!reader_done(&reader))
        put_folded_character(out, &reader);
    for (size_t i = start; i < out->length; i++)
        out->data[i] = (uint8_t)tolower(out->data[i]);

    size_t end = out->length;
    while (end > start && (out->data[end - 1] == '.' || out->data[end - 1] == ' '))
        end--;
    if (end > start)
        buffer_truncate(out, end);
}

void path_put_folded(struct buffer *out, struct span path)
{
    struct reader reader = reader_of(path);
    while (!reader_done(&reader)) {
        size_t left = reader.rest.length;
        struct span component = reader_until(&reader, '/');
        put_folded_component(out, component);
        if (component.length < left)
            buffer_put_u8(out, '/');
    }
}
