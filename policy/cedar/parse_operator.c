/* Expressions, from `if` down to the unary operators: one function for each level of precedence. */
#include "policy/cedar/parser.h"

#define MAX_UNARY_OPERATORS 4

static void refuse_depth(struct parser *parser, uint32_t offset)
{
    cedar_report(&parser->lexer.report, offset,
                 "this expression nests more than %d deep; split it into several policies",
                 CEDAR_MAX_DEPTH);
}

struct branch branch_open(struct parser *parser, enum node_kind kind, uint32_t offset)
{
    struct cedar_node *node = arena_new(parser->lexer.arena, 1, sizeof *node);
    node->kind = kind;
    node->offset = offset;
    return (struct branch){node, &node->operands};
}

void branch_add(struct parser *parser, struct branch *branch, struct cedar_node *operand)
{
    *branch->end = operand;
    branch->end = &operand->next;
    branch->node->operand_count++;
    if (branch->node->height <= operand->height)
        branch->node->height = operand->height + 1;
    if (branch->node->height > CEDAR_MAX_DEPTH)
        refuse_depth(parser, branch->node->offset);
}

struct cedar_node *node_new(struct parser *parser, enum node_kind kind, uint32_t offset,
                            struct cedar_node *first, struct cedar_node *second)
{
    struct branch branch = branch_open(parser, kind, offset);
    if (first)
        branch_add(parser, &branch, first);
    if (second)
        branch_add(parser, &branch, second);
    return branch.node;
}

struct cedar_node *node_literal(struct parser *parser, uint32_t offset, struct cedar_value value)
{
    struct cedar_value *constant = arena_new(parser->lexer.arena, 1, sizeof *constant);
    *constant = value;
    struct cedar_node *node = node_new(parser, NODE_LITERAL, offset, NULL, NULL);
    node->constant = constant;
    return node;
}

static struct cedar_node *parse_unary(struct parser *parser)
{
    struct lexer *lexer = &parser->lexer;
    uint32_t offset = lexer->next.offset;
    bool minus = lexer_sees(lexer, "-");
    size_t count = 0;
    while (count < MAX_UNARY_OPERATORS && lexer_accept(lexer, minus ? "-" : "!"))
        count++;

    /* The last minus sign is part of a number, or the least Long could not be written. */
    bool signs_number = minus && lexer->next.kind == TOKEN_NUMBER;
    struct cedar_node *node = parse_member(parser, signs_number);
    for (size_t i = signs_number; i < count; i++)
        node = node_new(parser, minus ? NODE_NEGATE : NODE_NOT, offset, node, NULL);
    return node;
}

static struct cedar_node *parse_product(struct parser *parser)
{
    struct cedar_node *left = parse_unary(parser);
    while (lexer_accept(&parser->lexer, "*"))
        left = node_new(parser, NODE_MULTIPLY, left->offset, left, parse_unary(parser));
    return left;
}

static struct cedar_node *parse_sum(struct parser *parser)
{
    struct lexer *lexer = &parser->lexer;
    struct cedar_node *left = parse_product(parser);
    while (lexer_sees(lexer, "+") || lexer_sees(lexer, "-")) {
        enum node_kind kind = span_is(lexer_take(lexer).text, "+") ? NODE_ADD : NODE_SUBTRACT;
        left = node_new(parser, kind, left->offset, left, parse_product(parser));
    }
    return left;
}

static struct cedar_node *parse_has(struct parser *parser, struct cedar_node *subject)
{
    struct lexer *lexer = &parser->lexer;
    struct branch has = branch_open(parser, NODE_HAS, subject->offset);
    branch_add(parser, &has, subject);
    bool quoted = lexer->next.kind == TOKEN_STRING;
    do {
        uint32_t offset = lexer->next.offset;
        struct span name = quoted ? lexer_expect_string(lexer) : lexer_expect_name(lexer);
        branch_add(parser, &has, node_literal(parser, offset, cedar_string(name)));
    } while (!quoted && lexer_accept(lexer, "."));
    return has.node;
}

static struct cedar_node *parse_like(struct parser *parser, struct cedar_node *subject)
{
    struct cedar_node *node = node_new(parser, NODE_LIKE, parser->lexer.next.offset, subject, NULL);
    node->pattern = lexer_expect_pattern(&parser->lexer);
    return node;
}

static struct cedar_node *parse_is(struct parser *parser, struct cedar_node *subject)
{
    uint32_t offset = parser->lexer.next.offset;
    struct span type = parse_type_name(parser);
    struct cedar_node *group = lexer_accept(&parser->lexer, "in") ? parse_sum(parser) : NULL;
    struct cedar_node *node = node_new(parser, NODE_IS, offset, subject, group);
    node->name = type;
    return node;
}

static bool accept_relation(struct lexer *lexer, enum node_kind *kind)
{
    if (lexer_accept(lexer, "=="))
        *kind = NODE_EQUAL;
    else if (lexer_accept(lexer, "!="))
        *kind = NODE_NOT_EQUAL;
    else if (lexer_accept(lexer, "<"))
        *kind = NODE_LESS;
    else if (lexer_accept(lexer, "<="))
        *kind = NODE_LESS_OR_EQUAL;
    else if (lexer_accept(lexer, ">"))
        *kind = NODE_GREATER;
    else if (lexer_accept(lexer, ">="))
        *kind = NODE_GREATER_OR_EQUAL;
    else if (lexer_accept(lexer, "in"))
        *kind = NODE_IN;
    else
        return false;
    return true;
}

static struct cedar_node *parse_relation(struct parser *parser)
{
    struct lexer *lexer = &parser->lexer;
    struct cedar_node *left = parse_sum(parser);
    if (lexer_accept(lexer, "like"))
        return parse_like(parser, left);
    if (lexer_accept(lexer, "has"))
        return parse_has(parser, left);
    if (lexer_accept(lexer, "is"))
        return parse_is(parser, left);
    enum node_kind kind;
    if (accept_relation(lexer, &kind))
        return node_new(parser, kind, left->offset, left, parse_sum(parser));
    return left;
}

/* A run of && or of || is one node, so that a long list of cases is not a deep tree. */
static struct cedar_node *parse_run(struct parser *parser, enum node_kind kind, const char *symbol,
                                    struct cedar_node *(*parse_operand)(struct parser *))
{
    struct cedar_node *first = parse_operand(parser);
    if (!lexer_sees(&parser->lexer, symbol))
        return first;
    struct branch run = branch_open(parser, kind, first->offset);
    branch_add(parser, &run, first);
    while (lexer_accept(&parser->lexer, symbol))
        branch_add(parser, &run, parse_operand(parser));
    return run.node;
}

static struct cedar_node *parse_and(struct parser *parser)
{
    return parse_run(parser, NODE_AND, "&&", parse_relation);
}

static struct cedar_node *parse_if(struct parser *parser)
{
    struct lexer *lexer = &parser->lexer;
    struct branch choice = branch_open(parser, NODE_IF, lexer_take(lexer).offset);
    branch_add(parser, &choice, parse_expression(parser));
    lexer_expect(lexer, "then");
    branch_add(parser, &choice, parse_expression(parser));
    lexer_expect(lexer, "else");
    branch_add(parser, &choice, parse_expression(parser));
    return choice.node;
}

struct cedar_node *parse_expression(struct parser *parser)
{
    struct lexer *lexer = &parser->lexer;
    if (parser->depth == CEDAR_MAX_DEPTH)
        refuse_depth(parser, lexer->next.offset);
    if (lexer->report.failed)
        return node_literal(parser, lexer->next.offset, cedar_bool(false));
    parser->depth++;
    struct cedar_node *node =
        lexer_sees(lexer, "if") ? parse_if(parser) : parse_run(parser, NODE_OR, "||", parse_and);
    parser->depth--;
    return node;
}
