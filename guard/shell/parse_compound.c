/* Compound commands. Conditions are not evaluated, so every branch is one that may run. */
#include "guard/shell/parser.h"

static struct step *words_step(struct shell_parser *parser, struct word *words)
{
    struct step *step = parser_step(parser, STEP_WORDS, NULL);
    step->words = words;
    return step;
}

struct word *parse_arithmetic(struct shell_parser *parser)
{
    struct reader ahead = parser->in;
    if (!parser_sees(parser, "((") || !reader_accept(&ahead, "(("))
        return NULL;
    struct span expression = ahead.rest;
    for (size_t open = 0; ahead.rest.length > 0 && (open > 0 || reader_peek(&ahead) != ')');) {
        uint8_t byte = reader_u8(&ahead);
        open = open + (byte == '(') - (byte == ')');
    }
    expression.length -= ahead.rest.length;
    if (!reader_accept(&ahead, "))"))
        return NULL;
    parser_divert(parser, expression);
    struct word *word = parse_document(parser);
    parser_resume(parser, ahead);
    return word;
}

static struct step *parse_list_until(struct shell_parser *parser, const char *closer)
{
    struct step *list = parse_list(parser);
    parser_need_keyword(parser, closer);
    return list;
}

static struct step *parse_if(struct shell_parser *parser)
{
    struct step *first = parse_list_until(parser, "then");
    struct step *last = first->next = parser_step(parser, STEP_MAYBE, parse_list(parser));
    while (parser_take_keyword(parser, "elif")) {
        struct step *condition = parse_list_until(parser, "then");
        condition->next = parse_list(parser);
        last = last->next = parser_step(parser, STEP_MAYBE, condition);
    }
    if (parser_take_keyword(parser, "else"))
        last->next = parser_step(parser, STEP_MAYBE, parse_list(parser));
    parser_need_keyword(parser, "fi");
    return parser_step(parser, STEP_SEQUENCE, first);
}

static struct step *parse_while(struct shell_parser *parser)
{
    struct step *condition = parse_list_until(parser, "do");
    condition->next = parse_list_until(parser, "done");
    return parser_step(parser, STEP_LOOP, condition);
}

static struct step *parse_loop_body(struct shell_parser *parser)
{
    parser_skip_blanks(parser);
    reader_accept(&parser->in, ";");
    parser_skip_lines(parser);
    if (parser_take_keyword(parser, "{"))
        return parse_list_until(parser, "}");
    parser_need_keyword(parser, "do");
    return parse_list_until(parser, "done");
}

static struct word *parse_words(struct shell_parser *parser)
{
    struct word *first = NULL;
    for (struct word **last = &first; (*last = parse_word(parser));)
        last = &(*last)->next;
    return first;
}

static struct step *parse_for(struct shell_parser *parser)
{
    parser_skip_blanks(parser);
    struct word *counting = parse_arithmetic(parser);
    if (counting) {
        struct step *header = words_step(parser, counting);
        header->next = parse_loop_body(parser);
        return parser_step(parser, STEP_LOOP, header);
    }
    struct step *loop = parser_step(parser, STEP_FOR, NULL);
    loop->name = reader_take_while(&parser->in, shell_is_name_byte);
    parser_skip_lines(parser);
    if (parser_take_keyword(parser, "in")) {
        loop->words = parse_words(parser);
    } else {
        struct reader saved = parser_divert(parser, span_of_string("\"$@\""));
        loop->words = parse_word(parser);
        parser_resume(parser, saved);
    }
    loop->children = parse_loop_body(parser);
    return loop;
}

static struct step *parse_case_item(struct shell_parser *parser)
{
    struct step *patterns = words_step(parser, NULL);
    reader_accept(&parser->in, "(");
    for (struct word **last = &patterns->words; (*last = parse_word(parser));
         last = &(*last)->next) {
        parser_skip_blanks(parser);
        if (!reader_accept(&parser->in, "|"))
            break;
    }
    parser_need(parser, ")");
    patterns->next = parse_list(parser);
    if (!reader_accept(&parser->in, ";;&") && !reader_accept(&parser->in, ";;"))
        reader_accept(&parser->in, ";&");
    return parser_step(parser, STEP_MAYBE, patterns);
}

static struct step *parse_case(struct shell_parser *parser)
{
    struct step *subject = words_step(parser, parse_word(parser));
    parser_skip_lines(parser);
    parser_need_keyword(parser, "in");
    for (struct step *last = subject;
         parser_skip_lines(parser), !parser->fault && !parser_take_keyword(parser, "esac");
         last = last->next)
        last->next = parse_case_item(parser);
    return parser_step(parser, STEP_SEQUENCE, subject);
}

/* Within [[ ]], operators redirect and join nothing, and a regular expression may hold a '#'. */
static struct step *parse_test(struct shell_parser *parser)
{
    struct step *test = words_step(parser, NULL);
    struct word **last = &test->words;
    while (!parser->fault && !parser_take_keyword(parser, "]]")) {
        if ((*last = parse_word(parser))) {
            last = &(*last)->next;
        } else if (parser->in.rest.length == 0 || parser_sees(parser, ";")) {
            parser_fail(parser, DOUBT_SYNTAX);
        } else if (reader_u8(&parser->in) != '\n') {
            reader_accept(&parser->in, "#");
        }
    }
    return test;
}

static struct step *parse_group(struct shell_parser *parser)
{
    return parse_list_until(parser, "}");
}

struct step *parse_compound(struct shell_parser *parser)
{
    static const struct {
        const char *keyword;
        struct step *(*parse)(struct shell_parser *parser);
    } compounds[] = {
        {"if", parse_if},      {"while", parse_while}, {"until", parse_while}, {"for", parse_for},
        {"select", parse_for}, {"case", parse_case},   {"[[", parse_test},     {"{", parse_group},
    };
    for (size_t i = 0; i < COUNT_OF(compounds); i++) {
        if (parser_take_keyword(parser, compounds[i].keyword))
            return compounds[i].parse(parser);
    }
    struct word *expression = parse_arithmetic(parser);
    if (expression)
        return words_step(parser, expression);
    if (!reader_accept(&parser->in, "("))
        return NULL;
    struct step *subshell = parser_step(parser, STEP_SUBSHELL, parse_list(parser));
    parser_need(parser, ")");
    return subshell;
}
