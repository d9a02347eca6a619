/* The lexer's strings and patterns: what their escapes and wildcards mean. */
#include "policy/cedar/lexer.h"

#include <string.h>

#include "support/text.h"

#define MAX_UNICODE_DIGITS 6

/* What follows \u: up to six hex digits in braces, which underscores may separate. */
static int32_t take_unicode_escape(struct reader *reader)
{
    if (!reader_accept(reader, "{") || reader_peek(reader) == '_')
        return -1;
    int32_t character = 0;
    size_t digits = 0;
    while (!reader_accept(reader, "}")) {
        uint8_t pair[] = {'0', reader_u8(reader)};
        uint8_t value;
        if (pair[1] == '_')
            continue;
        if (++digits > MAX_UNICODE_DIGITS || !text_from_hex(span_of(pair, sizeof pair), &value, 1))
            return -1;
        character = character << 4 | value;
    }
    bool is_surrogate = character >= 0xd800 && character <= 0xdfff;
    return digits == 0 || is_surrogate || character > 0x10ffff ? -1 : character;
}

/* What follows a backslash, or -1 if it means nothing. */
static int32_t take_escape(struct reader *reader)
{
    uint8_t byte = reader_u8(reader);
    switch (byte) {
    case 'n':
        return '\n';
    case 'r':
        return '\r';
    case 't':
        return '\t';
    case '0':
        return '\0';
    case '\\':
    case '\'':
    case '"':
        return byte;
    case 'x':
        return text_from_hex(reader_take(reader, 2), &byte, 1) && byte <= LAST_ASCII ? byte : -1;
    case 'u':
        return take_unicode_escape(reader);
    default:
        return -1;
    }
}

/* A string's text between its quotes. */
struct quoted {
    struct reader reader;
    uint32_t end_offset;
    bool is_pattern;
    bool has_escapes;
    bool at_wildcard; /* the last piece taken ended at one */
};

static struct quoted take_quoted(struct lexer *lexer, bool is_pattern)
{
    if (lexer->next.kind != TOKEN_STRING) {
        lexer_refuse(lexer, "a string in double quotes");
        return (struct quoted){0};
    }
    struct token token = lexer_take(lexer);
    struct reader whole = reader_of(token.text);
    reader_u8(&whole);
    return (struct quoted){
        .reader = reader_of(reader_take(&whole, whole.rest.length - 1)),
        .end_offset = token.offset + (uint32_t)token.text.length - 1,
        .is_pattern = is_pattern,
        .has_escapes = span_has(token.text, '\\'),
    };
}

static struct span take_escaped_piece(struct lexer *lexer, struct quoted *quoted)
{
    struct reader *reader = &quoted->reader;
    AUTO_BUFFER struct buffer piece = {0};
    quoted->at_wildcard = false;
    while (reader_peek(reader) >= 0) {
        uint32_t offset = quoted->end_offset - (uint32_t)reader->rest.length;
        if (quoted->is_pattern && reader_accept(reader, "\\*")) {
            buffer_put_u8(&piece, '*');
            continue;
        }
        int32_t character =
            reader_accept(reader, "\\") ? take_escape(reader) : text_take_character(reader);
        if (character < 0) {
            cedar_report(&lexer->report, offset, "this is no escape; write a backslash as \\\\");
            break;
        }
        quoted->at_wildcard = quoted->is_pattern && character == '*';
        if (quoted->at_wildcard)
            break;
        text_put_character(&piece, (uint32_t)character);
    }
    return arena_copy(lexer->arena, buffer_span(&piece));
}

struct span lexer_expect_string(struct lexer *lexer)
{
    struct quoted quoted = take_quoted(lexer, false);
    return quoted.has_escapes ? take_escaped_piece(lexer, &quoted) : quoted.reader.rest;
}

static struct span take_plain_piece(struct quoted *quoted)
{
    size_t left = quoted->reader.rest.length;
    struct span piece = reader_until(&quoted->reader, '*');
    quoted->at_wildcard = piece.length < left;
    return piece;
}

const struct cedar_piece *lexer_expect_pattern(struct lexer *lexer)
{
    struct quoted quoted = take_quoted(lexer, true);
    const struct cedar_piece *first = NULL;
    const struct cedar_piece **link = &first;
    do {
        struct cedar_piece *piece = arena_new(lexer->arena, 1, sizeof *piece);
        piece->text =
            quoted.has_escapes ? take_escaped_piece(lexer, &quoted) : take_plain_piece(&quoted);
        *link = piece;
        link = &piece->next;
    } while (quoted.at_wildcard);
    return first;
}
