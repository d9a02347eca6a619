/* What the parser's files share. After a fault, nodes are still returned but mean nothing. */
#pragma once

#include "policy/cedar/lexer.h"

struct parser {
    struct lexer lexer;
    unsigned depth; /* of the expressions that are open */
};

/* A node that is being given its operands. */
struct branch {
    struct cedar_node *node;
    struct cedar_node **end;
};

struct branch branch_open(struct parser *parser, enum node_kind kind, uint32_t offset);
void branch_add(struct parser *parser, struct branch *branch, struct cedar_node *operand);

/* `second` may be NULL, and so may `first`. */
struct cedar_node *node_new(struct parser *parser, enum node_kind kind, uint32_t offset,
                            struct cedar_node *first, struct cedar_node *second);
struct cedar_node *node_literal(struct parser *parser, uint32_t offset, struct cedar_value value);

extern const char *const cedar_variable_names[CEDAR_VARIABLE_COUNT];

struct cedar_node *parse_expression(struct parser *parser);

/* A primary with its accesses and calls. `negative`: it is a number, whose sign has been taken. */
struct cedar_node *parse_member(struct parser *parser, bool negative);

/* Name or Namespace::Name. */
struct span parse_type_name(struct parser *parser);
