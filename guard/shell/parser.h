/* What the parser's files share. After a fault, the input is empty, so every loop ends. */
#pragma once

#include "guard/shell/syntax.h"

struct awaited_document {
    struct redirection *redirection;
    struct span delimiter;
    bool is_literal;
    bool strips_tabs;
    struct awaited_document *next;
};

struct shell_parser {
    struct reader in;
    struct arena *arena;
    unsigned depth;
    size_t node_count;
    enum doubt fault;
    struct awaited_document *awaited; /* their bodies begin on the next line */
};

void parser_fail(struct shell_parser *parser, enum doubt fault);
void *parser_new(struct shell_parser *parser, size_t size);

/* Each level of nesting lies between these two. */
void parser_descend(struct shell_parser *parser);
void parser_ascend(struct shell_parser *parser);

/* Reads `text` in place of the input, until parser_resume is given the result. */
struct reader parser_divert(struct shell_parser *parser, struct span text);
void parser_resume(struct shell_parser *parser, struct reader saved);

/* Blanks, continued lines and a comment; then also line ends, with their here-documents. */
void parser_skip_blanks(struct shell_parser *parser);
void parser_skip_lines(struct shell_parser *parser);

bool parser_ends_word(int byte);
bool parser_sees(const struct shell_parser *parser, const char *literal);

/* A reserved word, after any blanks. */
bool parser_sees_keyword(struct shell_parser *parser, const char *keyword);
bool parser_take_keyword(struct shell_parser *parser, const char *keyword);
void parser_need_keyword(struct shell_parser *parser, const char *keyword);
void parser_need(struct shell_parser *parser, const char *literal);

/* NULL if none comes next. */
struct word *parse_word(struct shell_parser *parser);
struct redirection *parse_redirection(struct shell_parser *parser);
struct step *parse_compound(struct shell_parser *parser);

/* The rest of the input as an unquoted here-document. */
struct word *parse_document(struct shell_parser *parser);

/* ((EXPRESSION)), or NULL if the two parentheses that come next do not close together. */
struct word *parse_arithmetic(struct shell_parser *parser);

/* Commands, up to whatever closes them. */
struct step *parse_list(struct shell_parser *parser);
struct step *parser_step(struct shell_parser *parser, enum step_kind kind, struct step *children);
