/* Words: quoting, parameters and substitutions. */
#include <ctype.h>

#include "guard/shell/parser.h"

/* A word as it is being read. */
struct builder {
    struct shell_parser *parser;
    struct word *word;
    struct part **last;
};

static void read_quoted(struct builder *builder, int closer);
static void read_piece(struct builder *builder);

int shell_is_name_byte(int byte)
{
    return isalnum(byte) || byte == '_';
}

static struct builder begin_word(struct shell_parser *parser)
{
    struct word *word = parser_new(parser, sizeof *word);
    return (struct builder){parser, word, &word->parts};
}

static struct part *add_part(struct builder *builder, enum part_kind kind, bool quoted)
{
    struct part *part = *builder->last = parser_new(builder->parser, sizeof *part);
    builder->last = &part->next;
    part->kind = kind;
    part->quoted = quoted;
    return part;
}

static void add_text(struct builder *builder, struct span text, bool quoted)
{
    add_part(builder, PART_TEXT, quoted)->text = text;
}

/* One byte, whatever it is, and those after it for which `belongs` holds. */
static struct span take_run(struct reader *in, int (*belongs)(int))
{
    struct span run = reader_take(in, 1);
    run.length += reader_take_while(in, belongs).length;
    return run;
}

static int is_plain(int byte)
{
    return isalnum(byte) || byte == 0 || !strchr(" \t\n;&|<>()'\"\\$`{,}]", byte);
}

static int is_plain_in_quotes(int byte)
{
    return byte != '"' && byte != '\\' && byte != '$' && byte != '`' && byte != '}';
}

/* Up to an unescaped `closer`, which is taken too. */
static struct span take_escaped_until(struct shell_parser *parser, const char *closer)
{
    struct span text = parser->in.rest;
    while (parser->in.rest.length > 0 && !parser_sees(parser, closer)) {
        if (reader_u8(&parser->in) == '\\' && parser->in.rest.length > 0)
            reader_u8(&parser->in);
    }
    text.length -= parser->in.rest.length;
    parser_need(parser, closer);
    return text;
}

static void read_backquoted(struct builder *builder, bool quoted)
{
    struct shell_parser *parser = builder->parser;
    AUTO_BUFFER struct buffer script = {0};
    for (struct reader text = reader_of(take_escaped_until(parser, "`")); !reader_done(&text);) {
        uint8_t byte = reader_u8(&text);
        int next = reader_peek(&text);
        bool escapes = next == '`' || next == '\\' || next == '$' || (quoted && next == '"');
        buffer_put_u8(&script, byte == '\\' && escapes ? reader_u8(&text) : byte);
    }
    struct reader saved = parser_divert(parser, arena_copy(parser->arena, buffer_span(&script)));
    add_part(builder, PART_COMMANDS, quoted)->commands = parse_list(parser);
    parser_resume(parser, saved);
}

/* A document that is awaited outside does not begin at a line end inside. */
static void read_commands(struct builder *builder, enum part_kind kind, bool quoted)
{
    struct shell_parser *parser = builder->parser;
    struct awaited_document *outer = TAKE(parser->awaited);
    add_part(builder, kind, quoted)->commands = parse_list(parser);
    parser_need(parser, ")");
    if (parser->awaited)
        parser_fail(parser, DOUBT_SYNTAX);
    parser->awaited = outer;
}

/* $'...' ends at a NUL that it holds. */
static void read_escaped(struct builder *builder)
{
    AUTO_BUFFER struct buffer text = {0};
    shell_put_unescaped(&text, take_escaped_until(builder->parser, "'"));
    struct reader decoded = reader_of(buffer_span(&text));
    add_text(builder, arena_copy(builder->parser->arena, reader_until(&decoded, '\0')), true);
}

static struct span take_parameter_name(struct reader *in, bool is_braced)
{
    int first = reader_peek(in);
    if (isalpha(first) || first == '_' || (is_braced && isdigit(first)))
        return reader_take_while(in, shell_is_name_byte);
    return reader_take(in, first > 0 && strchr("0123456789@*#?$!-", first) ? 1 : 0);
}

/* Within ${...}, up to `closer`. */
static struct word *read_inner(struct shell_parser *parser, const char *closer, bool quoted)
{
    struct builder inner = begin_word(parser);
    while (parser->in.rest.length > 0 && !parser_sees(parser, closer)) {
        if (quoted && !parser_sees(parser, "\""))
            read_quoted(&inner, closer[0]);
        else
            read_piece(&inner);
    }
    parser_need(parser, closer);
    return inner.word;
}

static void read_braced(struct builder *builder, bool quoted)
{
    struct shell_parser *parser = builder->parser;
    bool is_length = !parser_sees(parser, "#}") && reader_accept(&parser->in, "#");
    bool is_indirect = !parser_sees(parser, "!}") && reader_accept(&parser->in, "!");
    struct part *part = add_part(builder, is_length ? PART_NUMBER : PART_PARAMETER, quoted);
    part->text = take_parameter_name(&parser->in, true);
    if (part->text.length == 0 && !is_length)
        parser_fail(parser, DOUBT_SYNTAX);
    if (reader_accept(&parser->in, "["))
        part->index = read_inner(parser, "]", false);
    part->or_empty = reader_accept(&parser->in, ":");
    int next = reader_peek(&parser->in);
    if (!is_indirect && next > 0 && strchr("-=?+", next))
        part->sign = (char)reader_u8(&parser->in);
    else if (is_indirect || next != '}')
        part->sign = OPERATOR_OTHER;
    /* In a pattern, quotes are quotes even within double quotes. */
    part->inner = read_inner(parser, "}", quoted && part->sign != OPERATOR_OTHER);
}

static void read_dollar(struct builder *builder, bool quoted)
{
    struct shell_parser *parser = builder->parser;
    parser_descend(parser);
    struct word *expression = parse_arithmetic(parser);
    struct span name;
    if (expression)
        add_part(builder, PART_NUMBER, quoted)->inner = expression;
    else if (reader_accept(&parser->in, "("))
        read_commands(builder, PART_COMMANDS, quoted);
    else if (reader_accept(&parser->in, "{"))
        read_braced(builder, quoted);
    else if (!quoted && reader_accept(&parser->in, "'"))
        read_escaped(builder);
    else if ((name = take_parameter_name(&parser->in, false)).length > 0)
        add_part(builder, PART_PARAMETER, quoted)->text = name;
    else if (quoted || !parser_sees(parser, "\""))
        add_text(builder, span_of_string("$"), true);
    parser_ascend(parser);
}

/* As within double quotes, up to but not with `closer`, or any double quote if there is one. */
static void read_quoted(struct builder *builder, int closer)
{
    struct reader *in = &builder->parser->in;
    while (in->rest.length > 0 && reader_peek(in) != closer &&
           (closer < 0 || reader_peek(in) != '"')) {
        if (reader_accept(in, "$")) {
            read_dollar(builder, true);
        } else if (reader_accept(in, "`")) {
            read_backquoted(builder, true);
        } else if (reader_accept(in, "\\")) {
            int next = reader_peek(in);
            bool escapes = next == '$' || next == '`' || next == '\\' ||
                           (closer >= 0 && (next == '"' || next == closer));
            if (!reader_accept(in, "\n"))
                add_text(builder, escapes ? reader_take(in, 1) : span_of_string("\\"), true);
        } else {
            add_text(builder, take_run(in, is_plain_in_quotes), true);
        }
    }
}

static int is_not_quote(int byte)
{
    return byte != '\'';
}

/* The next piece of a word outside quotes. There is one. */
static void read_piece(struct builder *builder)
{
    struct shell_parser *parser = builder->parser;
    struct reader *in = &parser->in;
    int first = reader_peek(in);
    if (is_plain(first) || first == ']') {
        add_text(builder, take_run(in, is_plain), false);
    } else if (reader_accept(in, "'")) {
        add_text(builder, reader_take_while(in, is_not_quote), true);
        parser_need(parser, "'");
    } else if (reader_accept(in, "\"")) {
        if (parser_sees(parser, "\""))
            add_text(builder, span_of_string(""), true);
        read_quoted(builder, '"');
        parser_need(parser, "\"");
    } else if (reader_accept(in, "\\")) {
        if (!reader_accept(in, "\n"))
            add_text(builder, in->rest.length ? reader_take(in, 1) : span_of_string("\\"), true);
    } else if (reader_accept(in, "$")) {
        read_dollar(builder, false);
    } else if (reader_accept(in, "`")) {
        read_backquoted(builder, false);
    } else if (reader_accept(in, "<(") || reader_accept(in, ">(")) {
        read_commands(builder, PART_PROCESS, true);
    } else {
        add_text(builder, reader_take(in, 1), false);
    }
}

/* NAME=, NAME+= or NAME[INDEX]=. */
static bool is_assignment(struct span source)
{
    struct reader reader = reader_of(source);
    if (isdigit(reader_peek(&reader)) || !reader_take_while(&reader, shell_is_name_byte).length)
        return false;
    if (reader_accept(&reader, "["))
        reader_until(&reader, ']');
    return reader_accept(&reader, "=") || reader_accept(&reader, "+=");
}

static void read_elements(struct shell_parser *parser, struct word *array)
{
    struct word *first = NULL;
    parser_descend(parser);
    for (struct word **last = &first; parser_skip_lines(parser), *last = parse_word(parser);)
        last = &(*last)->next;
    parser_need(parser, ")");
    parser_ascend(parser);
    array->is_array = true;
    array->elements = first;
}

static bool word_goes_on(const struct shell_parser *parser)
{
    return !parser_ends_word(reader_peek(&parser->in)) || parser_sees(parser, "<(") ||
           parser_sees(parser, ">(");
}

struct word *parse_word(struct shell_parser *parser)
{
    parser_skip_blanks(parser);
    if (!word_goes_on(parser))
        return NULL;
    struct builder builder = begin_word(parser);
    const struct span start = parser->in.rest;
    struct span source = {.data = start.data};
    /* The parentheses of an extended pattern, such as @(a|b), belong to its word. */
    for (size_t open = 0; parser->in.rest.length > 0;) {
        int last = source.length > 0 ? source.data[source.length - 1] : 0;
        if (parser_sees(parser, "(") && (open > 0 || (last && strchr("?*+@!", last))))
            open++;
        else if (open > 0 && parser_sees(parser, ")"))
            open--;
        else if (!word_goes_on(parser) && (open == 0 || parser_sees(parser, "\n")))
            break;
        read_piece(&builder);
        source.length = start.length - parser->in.rest.length;
    }
    builder.word->assigns = is_assignment(source);
    if (builder.word->assigns && source.data[source.length - 1] == '=' &&
        reader_accept(&parser->in, "("))
        read_elements(parser, builder.word);
    return builder.word;
}

struct word *parse_document(struct shell_parser *parser)
{
    struct builder builder = begin_word(parser);
    read_quoted(&builder, -1);
    return builder.word;
}
