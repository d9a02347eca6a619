/* What lies between words: blanks, reserved words, redirections and here-documents. */
#include "guard/shell/parser.h"

#include <ctype.h>

#define MAX_NODES 200000

void parser_fail(struct shell_parser *parser, enum doubt fault)
{
    parser->fault = parser->fault ?: fault;
    reader_take(&parser->in, parser->in.rest.length);
}

void *parser_new(struct shell_parser *parser, size_t size)
{
    if (++parser->node_count > MAX_NODES)
        parser_fail(parser, DOUBT_LIMIT);
    return arena_new(parser->arena, 1, size);
}

void parser_descend(struct shell_parser *parser)
{
    if (++parser->depth > SHELL_MAX_DEPTH)
        parser_fail(parser, DOUBT_LIMIT);
}

void parser_ascend(struct shell_parser *parser)
{
    parser->depth--;
}

struct reader parser_divert(struct shell_parser *parser, struct span text)
{
    struct reader saved = parser->in;
    if (!parser->fault)
        parser->in = reader_of(text);
    return saved;
}

void parser_resume(struct shell_parser *parser, struct reader saved)
{
    if (parser->in.rest.length > 0)
        parser_fail(parser, DOUBT_SYNTAX);
    if (!parser->fault)
        parser->in = saved;
}

static int is_blank(int byte)
{
    return byte == ' ' || byte == '\t';
}

static int is_tab(int byte)
{
    return byte == '\t';
}

static int is_within_line(int byte)
{
    return byte != '\n';
}

void parser_skip_blanks(struct shell_parser *parser)
{
    do
        reader_take_while(&parser->in, is_blank);
    while (reader_peek(&parser->in) == '\\' && reader_accept(&parser->in, "\\\n"));
    if (reader_peek(&parser->in) == '#')
        reader_take_while(&parser->in, is_within_line);
}

/* As in bash, the end of the input closes a document too. */
static void read_document(struct shell_parser *parser, const struct awaited_document *document)
{
    AUTO_BUFFER struct buffer body = {0};
    while (parser->in.rest.length > 0) {
        if (document->strips_tabs)
            reader_take_while(&parser->in, is_tab);
        struct span line = reader_until(&parser->in, '\n');
        if (span_equal(line, document->delimiter))
            break;
        buffer_put(&body, line);
        buffer_put_u8(&body, '\n');
    }
    struct span text = arena_copy(parser->arena, buffer_span(&body));
    if (document->is_literal) {
        struct word *word = parser_new(parser, sizeof *word);
        word->parts = parser_new(parser, sizeof *word->parts);
        *word->parts = (struct part){.kind = PART_TEXT, .quoted = true, .text = text};
        document->redirection->target = word;
        return;
    }
    struct reader saved = parser_divert(parser, text);
    document->redirection->target = parse_document(parser);
    parser_resume(parser, saved);
}

void parser_skip_lines(struct shell_parser *parser)
{
    while (parser_skip_blanks(parser), reader_accept(&parser->in, "\n")) {
        for (struct awaited_document *each = TAKE(parser->awaited); each; each = each->next)
            read_document(parser, each);
    }
}

bool parser_ends_word(int byte)
{
    return byte < 0 || (byte > 0 && strchr(" \t\n;&|<>()", byte));
}

bool parser_sees(const struct shell_parser *parser, const char *literal)
{
    return reader_peek(&parser->in) == literal[0] && span_starts_with(parser->in.rest, literal);
}

bool parser_sees_keyword(struct shell_parser *parser, const char *keyword)
{
    parser_skip_blanks(parser);
    struct reader ahead = parser->in;
    return reader_peek(&ahead) == keyword[0] && reader_accept(&ahead, keyword) &&
           parser_ends_word(reader_peek(&ahead));
}

bool parser_take_keyword(struct shell_parser *parser, const char *keyword)
{
    return parser_sees_keyword(parser, keyword) && reader_accept(&parser->in, keyword);
}

void parser_need_keyword(struct shell_parser *parser, const char *keyword)
{
    if (!parser_take_keyword(parser, keyword))
        parser_fail(parser, DOUBT_SYNTAX);
}

void parser_need(struct shell_parser *parser, const char *literal)
{
    if (!reader_accept(&parser->in, literal))
        parser_fail(parser, DOUBT_SYNTAX);
}

/* A delimiter is not expanded: only its quotes are removed. */
static void await_document(struct shell_parser *parser, struct redirection *redirection,
                           struct span source, bool strips_tabs)
{
    struct words unquoted = words_split(source, parser->arena);
    struct awaited_document **last = &parser->awaited;
    for (size_t count = 0; *last; last = &(*last)->next) {
        if (++count > SHELL_MAX_DEPTH)
            parser_fail(parser, DOUBT_LIMIT);
    }
    *last = parser_new(parser, sizeof **last);
    **last = (struct awaited_document){
        .redirection = redirection,
        .delimiter = words_join(unquoted, parser->arena),
        .is_literal = span_has(source, '\'') || span_has(source, '"') || span_has(source, '\\'),
        .strips_tabs = strips_tabs,
    };
    /* These would be read otherwise than bash reads them, and could hide the lines that follow. */
    if (span_has(source, '$') || (span_has(source, '"') && span_has(source, '\\')))
        parser_fail(parser, DOUBT_SYNTAX);
    redirection->target = parser_new(parser, sizeof *redirection->target);
}

static const struct redirector {
    const char *text;
    enum redirection_kind kind;
} redirectors[] = {
    {"<<<", REDIRECT_STRING}, {"<<-", REDIRECT_DOCUMENT}, {"<<", REDIRECT_DOCUMENT},
    {"<>", REDIRECT_APPEND},  {"<&", REDIRECT_DUPLICATE}, {"<", REDIRECT_READ},
    {"&>>", REDIRECT_APPEND}, {"&>", REDIRECT_WRITE},     {">>", REDIRECT_APPEND},
    {">|", REDIRECT_WRITE},   {">&", REDIRECT_DUPLICATE}, {">", REDIRECT_WRITE},
};

static const struct redirector *take_redirector(struct reader *in)
{
    int first = reader_peek(in);
    if ((first != '<' && first != '>' && first != '&') || span_starts_with(in->rest, "<(") ||
        span_starts_with(in->rest, ">("))
        return NULL;
    for (size_t i = 0; i < COUNT_OF(redirectors); i++) {
        if (reader_accept(in, redirectors[i].text))
            return &redirectors[i];
    }
    return NULL;
}

/* A number, or bash's {NAME}. */
static struct span take_descriptor(struct reader *in)
{
    struct reader ahead = *in;
    if (!reader_accept(&ahead, "{"))
        return reader_take_while(in, isdigit);
    struct span name = reader_take_while(&ahead, shell_is_name_byte);
    if (name.length > 0 && reader_accept(&ahead, "}"))
        *in = ahead;
    return name;
}

struct redirection *parse_redirection(struct shell_parser *parser)
{
    parser_skip_blanks(parser);
    struct reader ahead = parser->in;
    struct span descriptor = take_descriptor(&ahead);
    const struct redirector *redirector = take_redirector(&ahead);
    if (!redirector || (descriptor.length > 0 && redirector->text[0] == '&'))
        return NULL;
    parser->in = ahead;
    struct redirection *redirection = parser_new(parser, sizeof *redirection);
    redirection->kind = redirector->kind;
    redirection->is_standard =
        descriptor.length == 0 || span_is(descriptor, redirector->text[0] == '<' ? "0" : "1");

    parser_skip_blanks(parser);
    struct span source = parser->in.rest;
    redirection->target = parse_word(parser);
    source.length -= parser->in.rest.length;
    if (!redirection->target)
        parser_fail(parser, DOUBT_SYNTAX);
    else if (redirector->kind == REDIRECT_DOCUMENT)
        await_document(parser, redirection, source, !strcmp(redirector->text, "<<-"));
    return redirection;
}
