/* Lists, pipelines and simple commands, after POSIX's "Shell Grammar". */
#include "guard/shell/parser.h"

static struct step *parse_command(struct shell_parser *parser);

struct step *parser_step(struct shell_parser *parser, enum step_kind kind, struct step *children)
{
    struct step *step = parser_new(parser, sizeof *step);
    step->kind = kind;
    step->children = children;
    return step;
}

static bool sees_end_of_list(struct shell_parser *parser)
{
    static const char *const closers[] = {"then", "elif", "else", "fi", "do", "done", "esac", "}"};
    for (size_t i = 0; i < COUNT_OF(closers); i++) {
        if (parser_sees_keyword(parser, closers[i]))
            return true;
    }
    return parser->in.rest.length == 0 || parser_sees(parser, ")") || parser_sees(parser, ";;") ||
           parser_sees(parser, ";&");
}

static bool take_empty_parentheses(struct shell_parser *parser)
{
    parser_skip_blanks(parser);
    if (!reader_accept(&parser->in, "("))
        return false;
    parser_skip_blanks(parser);
    parser_need(parser, ")");
    return true;
}

static struct step *parse_function(struct shell_parser *parser, const struct word *name)
{
    parser_skip_lines(parser);
    parser_descend(parser);
    struct step *function = parser_step(parser, STEP_FUNCTION, parse_command(parser));
    parser_ascend(parser);
    if (name && name->parts && !name->parts->next && name->parts->kind == PART_TEXT)
        function->name = name->parts->text;
    else
        parser_fail(parser, DOUBT_SYNTAX);
    return function;
}

static struct step *parse_simple(struct shell_parser *parser)
{
    struct step *step = parser_step(parser, STEP_SIMPLE, NULL);
    struct word **word = &step->words;
    struct redirection **redirection = &step->redirections;
    if (sees_end_of_list(parser))
        parser_fail(parser, DOUBT_SYNTAX);
    for (;;) {
        if ((*redirection = parse_redirection(parser)))
            redirection = &(*redirection)->next;
        else if ((*word = parse_word(parser)))
            word = &(*word)->next;
        else
            break;
    }
    if (!step->words && !step->redirections)
        parser_fail(parser, DOUBT_SYNTAX);
    if (step->words && !step->words->next && take_empty_parentheses(parser))
        return parse_function(parser, step->words);
    return step;
}

static struct step *parse_command(struct shell_parser *parser)
{
    if (parser_take_keyword(parser, "function")) {
        const struct word *name = parse_word(parser);
        take_empty_parentheses(parser);
        return parse_function(parser, name);
    }
    struct step *compound = parse_compound(parser);
    if (!compound)
        return parse_simple(parser);
    for (struct redirection **last = &compound->redirections; (*last = parse_redirection(parser));)
        last = &(*last)->next;
    return compound;
}

/* Before a simple command, `time` is left to be read as the program, which has more options. */
static bool take_time(struct shell_parser *parser)
{
    struct reader before = parser->in;
    if (!parser_take_keyword(parser, "time"))
        return false;
    parser_take_keyword(parser, "-p");
    parser_skip_blanks(parser);
    if (!parser_sees(parser, "-"))
        return true;
    parser->in = before;
    return false;
}

/* It has a name only before a compound command. */
static bool take_coproc(struct shell_parser *parser)
{
    if (!parser_take_keyword(parser, "coproc"))
        return false;
    parser_skip_blanks(parser);
    struct reader before = parser->in;
    reader_take_while(&parser->in, shell_is_name_byte);
    if (!parser_sees_keyword(parser, "{") && !parser_sees(parser, "("))
        parser->in = before;
    return true;
}

static struct step *parse_pipeline(struct shell_parser *parser)
{
    while (parser_take_keyword(parser, "!") || take_coproc(parser) || take_time(parser))
        continue;
    struct step *first = parse_command(parser);
    for (struct step *last = first;; last = last->next) {
        parser_skip_blanks(parser);
        if (parser_sees(parser, "||") || !reader_accept(&parser->in, "|"))
            break;
        reader_accept(&parser->in, "&");
        parser_skip_lines(parser);
        last->next = parse_command(parser);
    }
    return first->next ? parser_step(parser, STEP_PIPELINE, first) : first;
}

/* All that follows the first pipeline is one STEP_MAYBE, so a long chain is not a deep tree. */
static struct step *parse_and_or(struct shell_parser *parser)
{
    struct step *first = parse_pipeline(parser);
    struct step *rest = NULL;
    for (struct step **last = &rest;; last = &(*last)->next) {
        bool is_or = reader_accept(&parser->in, "||");
        if (!is_or && !reader_accept(&parser->in, "&&"))
            break;
        parser_skip_lines(parser);
        *last = parse_pipeline(parser);
        if (is_or)
            *last = parser_step(parser, STEP_OTHERWISE, *last);
    }
    if (!rest)
        return first;
    first->next = parser_step(parser, STEP_MAYBE, rest);
    return parser_step(parser, STEP_SEQUENCE, first);
}

struct step *parse_list(struct shell_parser *parser)
{
    struct step *list = parser_step(parser, STEP_SEQUENCE, NULL);
    parser_descend(parser);
    for (struct step **last = &list->children; parser_skip_lines(parser), !sees_end_of_list(parser);
         last = &(*last)->next) {
        *last = parse_and_or(parser);
        if (sees_end_of_list(parser))
            break;
        if (reader_accept(&parser->in, "&"))
            *last = parser_step(parser, STEP_SUBSHELL, *last);
        else if (!parser_sees(parser, "\n"))
            parser_need(parser, ";");
    }
    parser_ascend(parser);
    return list;
}

enum doubt shell_parse(struct span text, struct arena *arena, const struct step **script,
                       size_t *node_count)
{
    struct shell_parser parser = {.in = reader_of(text), .arena = arena};
    *script = parse_list(&parser);
    *node_count = parser.node_count;
    return parser.in.rest.length > 0 ? DOUBT_SYNTAX : parser.fault;
}
