/* Text: UTF-8, escaping what others wrote, and the forms in which people save and type things. */
#pragma once

#include "support/buffer.h"
#include "support/error.h"

#define TEXT_BYTE_ORDER_MARK "\xef\xbb\xbf"

/* Takes one well-formed UTF-8 character. Takes nothing, and returns -1, if none comes next. */
int32_t text_take_character(struct reader *reader);
void text_put_character(struct buffer *out, uint32_t character);
bool text_is_utf8(struct span bytes);

/*
 * Any bytes as valid UTF-8, reversibly: a byte that is not UTF-8, or is NUL, becomes \xNN, and a
 * backslash is doubled. This is how a name from a guest enters JSON.
 */
void text_put_escaped(struct buffer *out, struct span bytes);
/* Appends the bytes again. False for an escape that text_put_escaped does not write. */
MUST_CHECK bool text_unescape(struct span escaped, struct buffer *out);

/*
 * Any bytes as one inert line for a terminal: control characters, line breaks, the characters that
 * reorder text, and bytes that are not UTF-8 become \xNN or \uNNNN.
 */
void text_put_safe(struct buffer *out, struct span bytes);

/* A text file as editors save it (UTF-8 or UTF-16, a byte-order mark, CRLF), as UTF-8 with LF. */
MUST_CHECK bool text_decode(struct span saved, struct buffer *out, struct error *error);

struct span text_trim(struct span text);

/* Lower-case hex; `out` has room for 2 * length + 1. */
void text_to_hex(char *out, struct span bytes);
/* True if `text` is exactly 2 * length hex digits, of either case. */
MUST_CHECK bool text_from_hex(struct span text, uint8_t *out, size_t length);

/* Decimal digits and nothing else. */
MUST_CHECK bool text_parse_u64(struct span text, uint64_t *value);
/* 4096, 64k, 256M, 1.5GiB, 2GB: every unit is a power of 1024. */
MUST_CHECK bool text_parse_size(const char *text, uint64_t *bytes, struct error *error);
/* 500ms, 30s, 1.5m, 1h30m, 2d; a bare number is seconds. */
MUST_CHECK bool text_parse_duration(const char *text, uint64_t *nanoseconds, struct error *error);
