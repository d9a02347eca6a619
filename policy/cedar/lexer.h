/*
 * Cedar's tokens. After a fault every token is TOKEN_END, as a failed `struct reader` yields zeros,
 * so a parser runs to its end and checks once.
 */
#pragma once

#include "policy/cedar/report.h"

#define LAST_ASCII 0x7f

enum token_kind {
    TOKEN_END,
    TOKEN_WORD,
    TOKEN_NUMBER,
    TOKEN_STRING,
    TOKEN_SYMBOL,
};

struct token {
    enum token_kind kind;
    struct span text; /* as written, so a string has its quotes and escapes */
    uint32_t offset;
    uint32_t line;
};

/* Starts with `report`, `arena` and `reader`, then a call of lexer_take. */
struct lexer {
    struct cedar_report report;
    struct arena *arena;
    struct reader reader;
    uint32_t lines_passed;
    uint32_t taken_end; /* the offset just after the last token taken */
    struct token next;
};

struct token lexer_take(struct lexer *lexer);

/* True if the next token is this word or symbol. */
static inline bool lexer_sees(const struct lexer *lexer, const char *text)
{
    return span_is(lexer->next.text, text) && !lexer->report.failed;
}

/* The same, and takes it. */
static inline bool lexer_accept(struct lexer *lexer, const char *text)
{
    if (!lexer_sees(lexer, text))
        return false;
    lexer_take(lexer);
    return true;
}

/* Reports that `expected` (a description) should have come next. */
void lexer_refuse(struct lexer *lexer, const char *expected);

/* Each of these takes what it names, or reports that it is missing. */
void lexer_expect(struct lexer *lexer, const char *text);
struct span lexer_expect_name(struct lexer *lexer); /* a word that is not reserved */
struct span lexer_expect_string(struct lexer *lexer);
const struct cedar_piece *lexer_expect_pattern(struct lexer *lexer);
