/* The expressions that operators join: literals, variables, sets, records, accesses and calls. */
#include "policy/cedar/evaluate.h"
#include "policy/cedar/parser.h"
#include "support/suggest.h"
#include "support/text.h"

#define MAX_RECORD_FIELDS 256

const char *const cedar_variable_names[] = {"principal", "action", "resource", "context"};

/* Works out once, here, what no request can change. One that fails is left to fail each time. */
static struct cedar_node *fold(struct parser *parser, struct cedar_node *node)
{
    bool reads_tags = node->kind == NODE_CALL && node->function->takes[0] == CEDAR_ENTITY;
    if (parser->lexer.report.failed || reads_tags)
        return node;
    for (const struct cedar_node *operand = node->operands; operand; operand = operand->next) {
        if (!operand->constant)
            return node;
    }
    struct cedar_request nothing = {.arena = parser->lexer.arena};
    struct cedar_value *value = arena_new(nothing.arena, 1, sizeof *value);
    if (cedar_evaluate(&nothing, node, value))
        node->constant = value;
    return node;
}

/* Expressions with commas between them, and perhaps after them, up to `closer`. */
static void parse_list(struct parser *parser, struct branch *branch, const char *closer)
{
    struct lexer *lexer = &parser->lexer;
    while (!lexer_sees(lexer, closer)) {
        branch_add(parser, branch, parse_expression(parser));
        if (!lexer_accept(lexer, ","))
            break;
    }
    lexer_expect(lexer, closer);
}

static const struct cedar_function *find_function(struct lexer *lexer, struct span name,
                                                  uint32_t offset, bool is_method)
{
    const struct cedar_function *function;
    for (function = cedar_functions; function->name; function++) {
        if (function->is_method == is_method && span_is(name, function->name))
            return function;
    }
    struct suggestion suggestion = {.typed = name};
    for (function = cedar_functions; function->name; function++) {
        if (function->is_method == is_method)
            suggestion_offer(&suggestion, function->name);
    }
    bool wants_like = span_is(name, "startsWith") || span_is(name, "endsWith");
    cedar_report(&lexer->report, offset, "unknown %s '%.*s'; %s", is_method ? "method" : "function",
                 CEDAR_QUOTE(name),
                 wants_like ? "match text with like \"PATTERN*\""
                            : suggestion_advice(&suggestion).text);
    return function;
}

/* What follows the opening bracket. `receiver` is NULL unless it is a method. */
static struct cedar_node *parse_call(struct parser *parser, struct span name, uint32_t offset,
                                     struct cedar_node *receiver)
{
    struct branch call = branch_open(parser, NODE_CALL, offset);
    const struct cedar_function *function =
        find_function(&parser->lexer, name, offset, receiver != NULL);
    call.node->function = function;
    if (receiver)
        branch_add(parser, &call, receiver);
    parse_list(parser, &call, ")");
    if (call.node->operand_count != function->arity)
        cedar_report(&parser->lexer.report, offset, "%.*s takes %s", CEDAR_QUOTE(name),
                     function->arity == function->is_method ? "no argument" : "one argument");
    return fold(parser, call.node);
}

static struct cedar_node *parse_field(struct parser *parser, const struct cedar_node *record)
{
    struct lexer *lexer = &parser->lexer;
    uint32_t offset = lexer->next.offset;
    struct span name =
        lexer->next.kind == TOKEN_STRING ? lexer_expect_string(lexer) : lexer_expect_name(lexer);
    if (record->operand_count == MAX_RECORD_FIELDS)
        cedar_report(&lexer->report, offset, "a record has at most %d fields", MAX_RECORD_FIELDS);
    for (const struct cedar_node *other = record->operands; other; other = other->next) {
        if (span_equal(other->name, name))
            cedar_report(&lexer->report, offset, "the field '%.*s' is given twice; remove one",
                         CEDAR_QUOTE(name));
    }
    lexer_expect(lexer, ":");
    struct cedar_node *field = node_new(parser, NODE_FIELD, offset, parse_expression(parser), NULL);
    field->name = name;
    return fold(parser, field);
}

static struct cedar_node *parse_record(struct parser *parser, uint32_t offset)
{
    struct lexer *lexer = &parser->lexer;
    struct branch record = branch_open(parser, NODE_RECORD, offset);
    while (!lexer_sees(lexer, "}")) {
        branch_add(parser, &record, parse_field(parser, record.node));
        if (!lexer_accept(lexer, ","))
            break;
    }
    lexer_expect(lexer, "}");
    return fold(parser, record.node);
}

static struct cedar_node *parse_number(struct parser *parser, bool negative)
{
    struct token token = lexer_take(&parser->lexer);
    uint64_t magnitude;
    int64_t number = 0;
    if (!text_parse_u64(token.text, &magnitude) ||
        __builtin_mul_overflow(magnitude, negative ? -1 : 1, &number))
        cedar_report(&parser->lexer.report, token.offset, "%.*s does not fit in a 64-bit Long",
                     CEDAR_QUOTE(token.text));
    return node_literal(parser, token.offset, cedar_number(CEDAR_LONG, number));
}

/* Names joined by "::". If the last "::" leads to a string instead, `has_id` is set. */
static struct span parse_path(struct lexer *lexer, bool *has_id)
{
    struct span first = lexer_expect_name(lexer);
    AUTO_BUFFER struct buffer path = {0};
    *has_id = false;
    while (lexer_accept(lexer, "::")) {
        *has_id = lexer->next.kind == TOKEN_STRING;
        if (*has_id)
            break;
        if (path.length == 0)
            buffer_put(&path, first);
        buffer_put_string(&path, "::");
        buffer_put(&path, lexer_expect_name(lexer));
    }
    return path.length ? arena_copy(lexer->arena, buffer_span(&path)) : first;
}

struct span parse_type_name(struct parser *parser)
{
    bool has_id;
    struct span name = parse_path(&parser->lexer, &has_id);
    if (has_id)
        lexer_refuse(&parser->lexer, "only a type after 'is'");
    return name;
}

static struct cedar_node *variable_named(struct parser *parser, struct span name, uint32_t offset)
{
    struct cedar_node *node = node_new(parser, NODE_VARIABLE, offset, NULL, NULL);
    for (enum cedar_variable variable = 0; variable < CEDAR_VARIABLE_COUNT; variable++) {
        node->variable = variable;
        if (span_is(name, cedar_variable_names[variable]))
            return node;
    }
    struct suggestion suggestion = {.typed = name};
    for (size_t i = 0; i < CEDAR_VARIABLE_COUNT; i++)
        suggestion_offer(&suggestion, cedar_variable_names[i]);
    suggestion_offer(&suggestion, "true");
    suggestion_offer(&suggestion, "false");
    cedar_report(&parser->lexer.report, offset, "unknown name '%.*s'; %s", CEDAR_QUOTE(name),
                 suggestion.closest ? suggestion_advice(&suggestion).text
                                    : "write a string as \"TEXT\" and an entity as Type::\"ID\"");
    return node;
}

/* An entity, a call of a function, or a variable. */
static struct cedar_node *parse_named(struct parser *parser, uint32_t offset)
{
    struct lexer *lexer = &parser->lexer;
    bool has_id;
    struct span path = parse_path(lexer, &has_id);
    if (has_id) {
        struct cedar_uid *uid = arena_new(lexer->arena, 1, sizeof *uid);
        *uid = (struct cedar_uid){path, lexer_expect_string(lexer)};
        return node_literal(parser, offset, cedar_entity(uid));
    }
    if (lexer_accept(lexer, "("))
        return parse_call(parser, path, offset, NULL);
    return variable_named(parser, path, offset);
}

static struct cedar_node *parse_primary(struct parser *parser, bool negative)
{
    struct lexer *lexer = &parser->lexer;
    uint32_t offset = lexer->next.offset;
    if (lexer->next.kind == TOKEN_NUMBER)
        return parse_number(parser, negative);
    if (lexer->next.kind == TOKEN_STRING)
        return node_literal(parser, offset, cedar_string(lexer_expect_string(lexer)));
    if (lexer_sees(lexer, "true") || lexer_sees(lexer, "false"))
        return node_literal(parser, offset, cedar_bool(span_is(lexer_take(lexer).text, "true")));
    if (lexer->next.kind == TOKEN_WORD)
        return parse_named(parser, offset);
    if (lexer_accept(lexer, "{"))
        return parse_record(parser, offset);
    if (lexer_accept(lexer, "[")) {
        struct branch set = branch_open(parser, NODE_SET, offset);
        parse_list(parser, &set, "]");
        return fold(parser, set.node);
    }
    if (!lexer_accept(lexer, "("))
        lexer_refuse(lexer, "an expression");
    struct cedar_node *inner = parse_expression(parser);
    lexer_expect(lexer, ")");
    return inner;
}

struct cedar_node *parse_member(struct parser *parser, bool negative)
{
    struct lexer *lexer = &parser->lexer;
    struct cedar_node *node = parse_primary(parser, negative);
    for (;;) {
        bool dotted = lexer_accept(lexer, ".");
        if (!dotted && !lexer_accept(lexer, "["))
            return node;
        uint32_t offset = lexer->next.offset;
        struct span name = dotted ? lexer_expect_name(lexer) : lexer_expect_string(lexer);
        if (!dotted)
            lexer_expect(lexer, "]");
        if (dotted && lexer_accept(lexer, "(")) {
            node = parse_call(parser, name, offset, node);
        } else {
            node = node_new(parser, NODE_ATTRIBUTE, offset, node, NULL);
            node->name = name;
        }
    }
}
