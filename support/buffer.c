#include "support/buffer.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    FIRST_CAPACITY = 256
};

bool span_starts_with(struct span span, const char *prefix)
{
    size_t same = 0;
    while (prefix[same] && same < span.length && span.data[same] == (uint8_t)prefix[same])
        same++;
    return !prefix[same];
}

bool span_ends_with(struct span span, const char *suffix)
{
    struct reader end = reader_of(span);
    reader_take(&end, span.length - size_min(span.length, strlen(suffix)));
    return span_is(end.rest, suffix);
}

bool span_contains(struct span span, const char *part)
{
    return !*part || (span.length > 0 && memmem(span.data, span.length, part, strlen(part)));
}

bool span_is_zero(struct span span)
{
    /* Each byte equals the next. It is as fast as the C library can make it, and stops early. */
    return span.length == 0 ||
           (span.data[0] == 0 && memcmp(span.data, span.data + 1, span.length - 1) == 0);
}

bool span_slice(struct span whole, uint64_t offset, uint64_t length, struct span *part)
{
    if (offset > whole.length || length > whole.length - offset)
        return false;
    *part = span_of(offset ? whole.data + offset : whole.data, length);
    return true;
}

char *span_to_string(struct span span)
{
    if (span.length == 0)
        return string_copy("");
    if (span_has(span, '\0'))
        return NULL;
    return memcpy(memory_new(span.length + 1, 1), span.data, span.length);
}

void buffer_release(struct buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct buffer){0};
}

const char *buffer_string(struct buffer *buffer)
{
    *buffer_reserve(buffer, 1) = '\0';
    return (const char *)buffer->data;
}

uint8_t *buffer_reserve(struct buffer *buffer, size_t length)
{
    INVARIANT(length <= SIZE_MAX / 2 - buffer->length);
    size_t needed = buffer->length + length;
    if (!buffer->data || needed > buffer->capacity) {
        size_t doubled = buffer->capacity ? buffer->capacity * 2 : FIRST_CAPACITY;
        buffer->capacity = needed > doubled ? needed : doubled;
        buffer->data = memory_resize(buffer->data, buffer->capacity, 1);
    }
    return buffer->data + buffer->length;
}

void buffer_commit(struct buffer *buffer, size_t length)
{
    INVARIANT(length <= buffer->capacity - buffer->length);
    buffer->length += length;
}

void buffer_put(struct buffer *buffer, struct span bytes)
{
    if (bytes.length == 0)
        return;
    memcpy(buffer_reserve(buffer, bytes.length), bytes.data, bytes.length);
    buffer->length += bytes.length;
}

void buffer_put_string(struct buffer *buffer, const char *string)
{
    buffer_put(buffer, span_of_string(string));
}

void buffer_put_format(struct buffer *buffer, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    INVARIANT(length >= 0);

    size_t room = (size_t)length + 1;
    va_start(arguments, format);
    vsnprintf((char *)buffer_reserve(buffer, room), room, format, arguments);
    va_end(arguments);
    buffer->length += (size_t)length;
}

void buffer_put_zeros(struct buffer *buffer, size_t length)
{
    memset(buffer_reserve(buffer, length), 0, length);
    buffer->length += length;
}

static void store_little_endian(uint8_t *out, uint64_t value, size_t width)
{
    for (size_t i = 0; i < width; i++)
        out[i] = (uint8_t)(value >> (8 * i));
}

static void put_integer(struct buffer *buffer, uint64_t value, size_t width)
{
    store_little_endian(buffer_reserve(buffer, width), value, width);
    buffer->length += width;
}

void buffer_put_u8(struct buffer *buffer, uint8_t value)
{
    *buffer_reserve(buffer, sizeof value) = value;
    buffer->length++;
}

void buffer_put_u16(struct buffer *buffer, uint16_t value)
{
    put_integer(buffer, value, sizeof value);
}

void buffer_put_u32(struct buffer *buffer, uint32_t value)
{
    put_integer(buffer, value, sizeof value);
}

void buffer_put_u64(struct buffer *buffer, uint64_t value)
{
    put_integer(buffer, value, sizeof value);
}

void buffer_put_counted(struct buffer *buffer, struct span bytes)
{
    INVARIANT(bytes.length <= UINT32_MAX);
    buffer_put_u32(buffer, (uint32_t)bytes.length);
    buffer_put(buffer, bytes);
}

void buffer_patch(struct buffer *buffer, size_t offset, struct span bytes)
{
    INVARIANT(offset <= buffer->length && bytes.length <= buffer->length - offset);
    if (bytes.length)
        memcpy(buffer->data + offset, bytes.data, bytes.length);
}

void buffer_patch_u32(struct buffer *buffer, size_t offset, uint32_t value)
{
    uint8_t bytes[sizeof value];
    store_little_endian(bytes, value, sizeof bytes);
    buffer_patch(buffer, offset, span_of(bytes, sizeof bytes));
}

void buffer_truncate(struct buffer *buffer, size_t length)
{
    INVARIANT(length <= buffer->length);
    buffer->length = length;
}

void buffer_drop_front(struct buffer *buffer, size_t length)
{
    INVARIANT(length <= buffer->length);
    buffer->length -= length;
    if (length && buffer->length)
        memmove(buffer->data, buffer->data + length, buffer->length);
}

struct span reader_take(struct reader *reader, uint64_t length)
{
    struct span rest = reader->rest;
    struct span taken;
    if (span_slice(rest, 0, length, &taken) &&
        span_slice(rest, length, rest.length - length, &reader->rest))
        return taken;
    *reader = (struct reader){.failed = true};
    return (struct span){0};
}

void reader_copy(struct reader *reader, void *out, size_t length)
{
    struct span taken = reader_take(reader, length);
    if (taken.length)
        memcpy(out, taken.data, length);
    else
        memset(out, 0, length);
}

static uint64_t take_integer(struct reader *reader, size_t width)
{
    struct span bytes = reader_take(reader, width);
    uint64_t value = 0;
    for (size_t i = 0; i < bytes.length; i++)
        value |= (uint64_t)bytes.data[i] << (8 * i);
    return value;
}

uint8_t reader_u8(struct reader *reader)
{
    return (uint8_t)take_integer(reader, sizeof(uint8_t));
}

uint16_t reader_u16(struct reader *reader)
{
    return (uint16_t)take_integer(reader, sizeof(uint16_t));
}

uint32_t reader_u32(struct reader *reader)
{
    return (uint32_t)take_integer(reader, sizeof(uint32_t));
}

uint64_t reader_u64(struct reader *reader)
{
    return take_integer(reader, sizeof(uint64_t));
}

struct span reader_take_counted(struct reader *reader)
{
    return reader_take(reader, reader_u32(reader));
}

bool reader_accept(struct reader *reader, const char *literal)
{
    if (!span_starts_with(reader->rest, literal))
        return false;
    reader_take(reader, strlen(literal));
    return true;
}

struct span reader_until(struct reader *reader, uint8_t separator)
{
    struct span rest = reader->rest;
    const uint8_t *found = rest.length ? memchr(rest.data, separator, rest.length) : NULL;
    if (!found)
        return reader_take(reader, rest.length);
    struct span before = reader_take(reader, (size_t)(found - rest.data));
    reader_take(reader, 1);
    return before;
}

bool reader_take_line(struct reader *reader, struct span *line)
{
    struct reader ahead = *reader;
    *line = reader_until(&ahead, '\n');
    if (ahead.failed || line->length == reader->rest.length)
        return false;
    *reader = ahead;
    return true;
}

bool reader_done(const struct reader *reader)
{
    return !reader->failed && reader->rest.length == 0;
}
