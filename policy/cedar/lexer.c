#include "policy/cedar/lexer.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "support/text.h"

static uint32_t offset_of_rest(const struct lexer *lexer)
{
    return (uint32_t)(lexer->report.source->text.length - lexer->reader.rest.length);
}

/* Unicode's White_Space, beyond ASCII. */
static bool is_wide_space(int32_t character)
{
    return character == 0x85 || character == 0xa0 || character == 0x1680 ||
           (character >= 0x2000 && character <= 0x200a) || character == 0x2028 ||
           character == 0x2029 || character == 0x202f || character == 0x205f || character == 0x3000;
}

static bool is_smart_quote(int32_t character)
{
    return (character >= 0x2018 && character <= 0x201f) || character == 0xab || character == 0xbb;
}

static int is_space(int byte)
{
    return byte == ' ';
}

static int is_word_byte(int byte)
{
    return isalnum(byte) || byte == '_';
}

static int is_plain_in_string(int byte)
{
    return byte != '"' && byte != '\\' && byte != '\n';
}

static void skip_blanks(struct lexer *lexer)
{
    struct reader *reader = &lexer->reader;
    for (;;) {
        int byte = reader_peek(reader);
        struct reader ahead = *reader;
        if (is_space(byte)) {
            reader_take_while(reader, is_space);
        } else if (byte == '\n' || (byte == '/' && reader_accept(reader, "//"))) {
            reader_until(reader, '\n');
            lexer->lines_passed++;
        } else if (isspace(byte)) {
            reader_u8(reader);
        } else if (byte > LAST_ASCII && is_wide_space(text_take_character(&ahead))) {
            *reader = ahead;
        } else {
            return;
        }
    }
}

static void scan_string(struct lexer *lexer)
{
    struct reader *reader = &lexer->reader;
    reader_u8(reader);
    while (reader_peek(reader) >= 0) {
        reader_take_while(reader, is_plain_in_string);
        if (reader_accept(reader, "\""))
            return;
        reader_accept(reader, "\\");
        if (reader_peek(reader) >= 0)
            lexer->lines_passed += reader_u8(reader) == '\n';
    }
    cedar_report(&lexer->report, lexer->next.offset,
                 "this string never ends; close it with a plain \"");
}

static void refuse_character(struct lexer *lexer, int32_t character)
{
    static const struct {
        char character;
        const char *advice;
    } slips[] = {
        {'=', "compare with =="},
        {'&', "join conditions with &&"},
        {'|', "join conditions with ||"},
        {'\'', "write strings in double quotes"},
        {'#', "begin a comment with //"},
        {'/', "begin a comment with //, and write a path in double quotes"},
        {'?', "templates are not supported, so name the entity itself"},
    };
    struct cedar_report *report = &lexer->report;
    uint32_t offset = lexer->next.offset;
    const char *advice = "remove it, or put it in a string";
    for (size_t i = 0; i < COUNT_OF(slips); i++) {
        if (slips[i].character == character)
            advice = slips[i].advice;
    }
    if (is_smart_quote(character))
        cedar_report(report, offset, "this is a smart quote (U+%04X); replace it with a plain \"",
                     (unsigned)character);
    else if (character > ' ' && character < LAST_ASCII)
        cedar_report(report, offset, "unexpected '%c'; %s", character, advice);
    else
        cedar_report(report, offset, "unexpected character U+%04X; %s", (unsigned)character,
                     advice);
}

static void scan_symbol(struct lexer *lexer)
{
    static const uint8_t pairs[][2] = {"::", "==", "!=", "<=", ">=", "&&", "||"};
    struct reader start = lexer->reader;
    uint8_t first = reader_u8(&lexer->reader);
    int second = reader_peek(&lexer->reader);
    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        if (first == pairs[i][0] && second == pairs[i][1]) {
            reader_u8(&lexer->reader);
            return;
        }
    }
    if (first == '\0' || !strchr(".,()[]{};:@<>!+-*", first))
        refuse_character(lexer, text_take_character(&start));
}

static enum token_kind scan(struct lexer *lexer)
{
    int byte = reader_peek(&lexer->reader);
    if (byte < 0)
        return TOKEN_END;
    if (isdigit(byte)) {
        reader_take_while(&lexer->reader, isdigit);
        return TOKEN_NUMBER;
    }
    if (is_word_byte(byte)) {
        reader_take_while(&lexer->reader, is_word_byte);
        return TOKEN_WORD;
    }
    if (byte == '"') {
        scan_string(lexer);
        return TOKEN_STRING;
    }
    scan_symbol(lexer);
    return TOKEN_SYMBOL;
}

struct token lexer_take(struct lexer *lexer)
{
    struct token taken = lexer->next;
    lexer->taken_end = offset_of_rest(lexer);
    skip_blanks(lexer);
    struct reader start = lexer->reader;
    lexer->next.offset = offset_of_rest(lexer);
    lexer->next.line = lexer->lines_passed + 1;
    lexer->next.kind = scan(lexer);
    lexer->next.text = reader_take(&start, start.rest.length - lexer->reader.rest.length);
    if (lexer->report.failed)
        lexer->next.kind = TOKEN_END;
    return taken;
}

void lexer_refuse(struct lexer *lexer, const char *expected)
{
    if (lexer->next.kind == TOKEN_END)
        cedar_report(&lexer->report, lexer->taken_end, "expected %s, but the file ends", expected);
    else
        cedar_report(&lexer->report, lexer->next.offset, "expected %s, but found '%.*s'", expected,
                     CEDAR_QUOTE(lexer->next.text));
}

void lexer_expect(struct lexer *lexer, const char *text)
{
    if (lexer_accept(lexer, text))
        return;
    char quoted[32];
    snprintf(quoted, sizeof quoted, "'%s'", text);
    lexer_refuse(lexer, quoted);
}

static bool sees_reserved_word(const struct lexer *lexer)
{
    return lexer_sees(lexer, "true") || lexer_sees(lexer, "false") || lexer_sees(lexer, "if") ||
           lexer_sees(lexer, "then") || lexer_sees(lexer, "else") || lexer_sees(lexer, "in") ||
           lexer_sees(lexer, "is") || lexer_sees(lexer, "like") || lexer_sees(lexer, "has") ||
           lexer_sees(lexer, "__cedar");
}

struct span lexer_expect_name(struct lexer *lexer)
{
    if (lexer->next.kind != TOKEN_WORD || sees_reserved_word(lexer))
        lexer_refuse(lexer, "a name");
    return lexer_take(lexer).text;
}
