/* Bytes: a borrowed span, a growing buffer to write into, and a bounded reader to parse with. */
#pragma once

#include <string.h>

#include "support/base.h"

struct span {
    const uint8_t *data;
    size_t length;
};

static inline struct span span_of(const void *data, size_t length)
{
    return (struct span){data, length};
}

static inline struct span span_of_string(const char *string)
{
    return span_of(string, strlen(string));
}

static inline bool span_equal(struct span a, struct span b)
{
    return a.length == b.length && (a.length == 0 || memcmp(a.data, b.data, a.length) == 0);
}

static inline bool span_is(struct span span, const char *string)
{
    return span_equal(span, span_of_string(string));
}

static inline bool span_has(struct span span, int byte)
{
    return span.length > 0 && memchr(span.data, byte, span.length);
}

bool span_starts_with(struct span span, const char *prefix);
bool span_ends_with(struct span span, const char *suffix);
bool span_contains(struct span span, const char *part);
bool span_is_zero(struct span span);

/* False if the range does not lie within `whole`. */
MUST_CHECK bool span_slice(struct span whole, uint64_t offset, uint64_t length, struct span *part);

/* A NUL-terminated copy for the caller to free, or NULL if the span holds a NUL. */
char *span_to_string(struct span span);

/* Starts as {0}. Integers are written little-endian. */
struct buffer {
    uint8_t *data;
    size_t length;
    size_t capacity;
};

#define AUTO_BUFFER AUTO(buffer_release)
void buffer_release(struct buffer *buffer);

static inline struct span buffer_span(const struct buffer *buffer)
{
    return span_of(buffer->data, buffer->length);
}

/* The contents with a NUL after them, valid until the buffer next changes. */
const char *buffer_string(struct buffer *buffer);

/* Room for `length` more bytes, which count only once buffer_commit says how many were filled. */
uint8_t *buffer_reserve(struct buffer *buffer, size_t length);
void buffer_commit(struct buffer *buffer, size_t length);

void buffer_put(struct buffer *buffer, struct span bytes);
void buffer_put_string(struct buffer *buffer, const char *string);
void buffer_put_format(struct buffer *buffer, const char *format, ...) PRINTF_LIKE(2, 3);
void buffer_put_zeros(struct buffer *buffer, size_t length);
void buffer_put_u8(struct buffer *buffer, uint8_t value);
void buffer_put_u16(struct buffer *buffer, uint16_t value);
void buffer_put_u32(struct buffer *buffer, uint32_t value);
void buffer_put_u64(struct buffer *buffer, uint64_t value);
/* Their length in four bytes, and then the bytes. */
void buffer_put_counted(struct buffer *buffer, struct span bytes);

/* Overwrites bytes that were already put, such as a length that was not known at the time. */
void buffer_patch(struct buffer *buffer, size_t offset, struct span bytes);
void buffer_patch_u32(struct buffer *buffer, size_t offset, uint32_t value);

void buffer_truncate(struct buffer *buffer, size_t length);
void buffer_drop_front(struct buffer *buffer, size_t length);

/*
 * A read past the end yields zero or an empty span and sets `failed`, as does every read after it.
 * So a parser takes all of its fields, then checks once before it acts on any. Little-endian.
 */
struct reader {
    struct span rest;
    bool failed;
};

static inline struct reader reader_of(struct span bytes)
{
    return (struct reader){.rest = bytes};
}

struct span reader_take(struct reader *reader, uint64_t length);
void reader_copy(struct reader *reader, void *out, size_t length);
uint8_t reader_u8(struct reader *reader);
uint16_t reader_u16(struct reader *reader);
uint32_t reader_u32(struct reader *reader);
uint64_t reader_u64(struct reader *reader);
struct span reader_take_counted(struct reader *reader);

/* The next byte without taking it, or -1 at the end. */
static inline int reader_peek(const struct reader *reader)
{
    return reader->rest.length ? reader->rest.data[0] : -1;
}

/* Takes `literal` if it comes next. */
bool reader_accept(struct reader *reader, const char *literal);

/* The bytes before the next `separator`, which is taken too; all the rest if there is none. */
struct span reader_until(struct reader *reader, uint8_t separator);

/* Takes a line and its newline. If no newline is left: false, and `line` is the rest, untaken. */
MUST_CHECK bool reader_take_line(struct reader *reader, struct span *line);

/* The bytes that come next for which `belongs` holds; perhaps none. */
static inline struct span reader_take_while(struct reader *reader, int (*belongs)(int))
{
    size_t length = 0;
    while (length < reader->rest.length && belongs(reader->rest.data[length]))
        length++;
    return reader_take(reader, length);
}

/* True if every read succeeded and nothing is left. */
bool reader_done(const struct reader *reader);
