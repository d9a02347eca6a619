/* Policies: annotations, effect, scope and conditions. */
#include "policy/cedar/parser.h"
#include "support/suggest.h"

#define MAX_ANNOTATIONS 32

const struct cedar_annotation *cedar_annotation(const struct cedar_policy *policy, struct span name)
{
    const struct cedar_annotation *annotation = policy->annotations;
    while (annotation && !span_equal(annotation->name, name))
        annotation = annotation->next;
    return annotation;
}

static void parse_annotations(struct lexer *lexer, struct cedar_policy *policy)
{
    for (size_t count = 1; lexer_accept(lexer, "@"); count++) {
        if (lexer->next.kind != TOKEN_WORD)
            lexer_refuse(lexer, "an annotation's name");
        struct token name = lexer_take(lexer);
        if (count > MAX_ANNOTATIONS)
            cedar_report(&lexer->report, name.offset, "a policy has at most %d annotations",
                         MAX_ANNOTATIONS);
        if (cedar_annotation(policy, name.text))
            cedar_report(&lexer->report, name.offset, "@%.*s is given twice; remove one",
                         CEDAR_QUOTE(name.text));

        struct cedar_annotation *annotation = arena_new(lexer->arena, 1, sizeof *annotation);
        annotation->name = name.text;
        annotation->offset = name.offset;
        annotation->next = policy->annotations;
        policy->annotations = annotation;
        if (lexer_accept(lexer, "(")) {
            annotation->value = lexer_expect_string(lexer);
            lexer_expect(lexer, ")");
        }
    }
}

/* Reports the next token, and names the keyword that it resembles. */
static void refuse_keyword(struct lexer *lexer, const char *expected, const char *one,
                           const char *other)
{
    struct suggestion suggestion = {.typed = lexer->next.text};
    suggestion_offer(&suggestion, one);
    suggestion_offer(&suggestion, other);
    if (suggestion.closest)
        cedar_report(&lexer->report, lexer->next.offset, "unknown word '%.*s'; %s",
                     CEDAR_QUOTE(suggestion.typed), suggestion_advice(&suggestion).text);
    else
        lexer_refuse(lexer, expected);
}

static bool is_entity(const struct cedar_node *node)
{
    return node->kind == NODE_LITERAL && node->constant->type == CEDAR_ENTITY;
}

static bool is_action(const struct cedar_node *node)
{
    if (!is_entity(node))
        return false;
    struct span type = node->constant->entity->type;
    return span_is(type, "Action") || span_ends_with(type, "::Action");
}

static bool constrains_action(const struct cedar_node *node)
{
    if (node->kind != NODE_EQUAL && node->kind != NODE_IN)
        return false;
    const struct cedar_node *target = node->operands->next;
    if (node->kind == NODE_EQUAL || target->kind != NODE_SET)
        return is_action(target);
    for (const struct cedar_node *item = target->operands; item; item = item->next) {
        if (!is_action(item))
            return false;
    }
    return true;
}

static bool constrains_entity(const struct cedar_node *node)
{
    if (node->kind != NODE_EQUAL && node->kind != NODE_IN && node->kind != NODE_IS)
        return false;
    return !node->operands->next || is_entity(node->operands->next);
}

/* A scope's constraints are expressions of a few fixed shapes. */
static const struct cedar_node *parse_constraint(struct parser *parser,
                                                 enum cedar_variable variable)
{
    struct lexer *lexer = &parser->lexer;
    const char *name = cedar_variable_names[variable];
    uint32_t offset = lexer->next.offset;
    if (!lexer_sees(lexer, name))
        lexer_expect(lexer, name);
    const struct cedar_node *node = parse_expression(parser);
    if (lexer->report.failed || node->kind == NODE_VARIABLE)
        return NULL;

    bool on_variable = node->operands && node->operands->kind == NODE_VARIABLE;
    if (variable == CEDAR_ACTION && !(on_variable && constrains_action(node)))
        cedar_report(&lexer->report, offset,
                     "the scope takes only action == Action::\"NAME\" or action in "
                     "[Action::\"NAME\", ...]; put anything else in when { ... }");
    if (variable != CEDAR_ACTION && !(on_variable && constrains_entity(node)))
        cedar_report(&lexer->report, offset,
                     "the scope takes only %s == Type::\"ID\", in Type::\"ID\" or is Type; "
                     "put anything else in when { ... }",
                     name);
    return node;
}

static const struct cedar_node *parse_conditions(struct parser *parser)
{
    struct lexer *lexer = &parser->lexer;
    struct branch all = branch_open(parser, NODE_AND, lexer->next.offset);
    while (lexer_sees(lexer, "when") || lexer_sees(lexer, "unless")) {
        bool negated = span_is(lexer_take(lexer).text, "unless");
        lexer_expect(lexer, "{");
        struct cedar_node *condition = parse_expression(parser);
        lexer_expect(lexer, "}");
        if (negated)
            condition = node_new(parser, NODE_NOT, condition->offset, condition, NULL);
        branch_add(parser, &all, condition);
    }
    return all.node;
}

static struct cedar_policy *parse_policy(struct parser *parser)
{
    struct lexer *lexer = &parser->lexer;
    struct cedar_policy *policy = arena_new(lexer->arena, 1, sizeof *policy);
    parse_annotations(lexer, policy);
    policy->line = lexer->next.line;
    policy->forbids = lexer_accept(lexer, "forbid");
    if (!policy->forbids && !lexer_accept(lexer, "permit"))
        refuse_keyword(lexer, "'permit' or 'forbid'", "permit", "forbid");

    lexer_expect(lexer, "(");
    policy->scope[CEDAR_PRINCIPAL] = parse_constraint(parser, CEDAR_PRINCIPAL);
    lexer_expect(lexer, ",");
    policy->scope[CEDAR_ACTION] = parse_constraint(parser, CEDAR_ACTION);
    lexer_expect(lexer, ",");
    policy->scope[CEDAR_RESOURCE] = parse_constraint(parser, CEDAR_RESOURCE);
    lexer_accept(lexer, ",");
    lexer_expect(lexer, ")");

    policy->conditions = parse_conditions(parser);
    if (!lexer_accept(lexer, ";"))
        refuse_keyword(lexer, "';' to end the policy", "when", "unless");
    return policy;
}

bool cedar_parse(const struct cedar_source *source, struct arena *arena,
                 const struct cedar_policy **policies, struct error *error)
{
    INVARIANT(source->text.length < UINT32_MAX);
    struct parser parser = {0};
    struct lexer *lexer = &parser.lexer;
    lexer->report = (struct cedar_report){.source = source, .error = error};
    lexer->arena = arena;
    lexer->reader = reader_of(source->text);
    lexer_take(lexer);

    *policies = NULL;
    while (lexer->next.kind != TOKEN_END && !lexer->report.failed) {
        struct cedar_policy *policy = parse_policy(&parser);
        *policies = policy;
        policies = &policy->next;
    }
    return !lexer->report.failed;
}
