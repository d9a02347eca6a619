/* Cedar policies as parsed: the whole language but for templates. */
#pragma once

#include "policy/cedar/function.h"
#include "support/error.h"

/* No tree is higher, so whatever walks one may recurse. */
#define CEDAR_MAX_DEPTH 64

enum cedar_variable {
    CEDAR_PRINCIPAL,
    CEDAR_ACTION,
    CEDAR_RESOURCE,
    CEDAR_CONTEXT,
    CEDAR_VARIABLE_COUNT
};

/* The text between a `like` pattern's wildcards, so there is one more piece than wildcards. */
struct cedar_piece {
    struct span text;
    const struct cedar_piece *next;
};

enum node_kind {
    NODE_LITERAL,
    NODE_VARIABLE,
    NODE_SET,    /* any number of operands */
    NODE_RECORD, /* any number of NODE_FIELD */
    NODE_FIELD,
    NODE_CALL,
    NODE_IF,
    NODE_AND, /* any number of operands */
    NODE_OR,  /* any number of operands */
    NODE_NOT,
    NODE_NEGATE,
    NODE_ATTRIBUTE,
    NODE_HAS, /* the subject, then a string for each step of the path */
    NODE_LIKE,
    NODE_IS, /* the subject, then what it is `in`, if that follows */
    NODE_IN,
    NODE_EQUAL,
    NODE_NOT_EQUAL,
    NODE_LESS,
    NODE_LESS_OR_EQUAL,
    NODE_GREATER,
    NODE_GREATER_OR_EQUAL,
    NODE_ADD,
    NODE_SUBTRACT,
    NODE_MULTIPLY,
};

struct cedar_node {
    enum node_kind kind;
    uint32_t offset; /* in the source */
    uint32_t operand_count;
    uint32_t height;
    struct cedar_node *operands;
    struct cedar_node *next;            /* among its parent's operands */
    const struct cedar_value *constant; /* a literal's value, or one worked out while parsing */
    union {
        enum cedar_variable variable;
        struct span name; /* of a field, an attribute, or the type after `is` */
        const struct cedar_function *function;
        const struct cedar_piece *pattern;
    };
};

struct cedar_annotation {
    struct span name;
    struct span value;
    uint32_t offset;
    const struct cedar_annotation *next;
};

struct cedar_policy {
    bool forbids;
    uint32_t line;
    const struct cedar_annotation *annotations;
    /* What the scope asks of the principal, action and resource; NULL where it asks nothing. */
    const struct cedar_node *scope[CEDAR_CONTEXT];
    const struct cedar_node *conditions; /* a NODE_AND, in which `unless` is a NODE_NOT */
    const struct cedar_policy *next;
};

struct cedar_source {
    const char *origin; /* its name in errors */
    struct span text;   /* UTF-8, under 4 GiB */
};

/* Gives the first policy, or NULL if there is none. They borrow from the text and the arena. */
MUST_CHECK bool cedar_parse(const struct cedar_source *source, struct arena *arena,
                            const struct cedar_policy **policies, struct error *error);

/* NULL if absent. */
const struct cedar_annotation *cedar_annotation(const struct cedar_policy *policy,
                                                struct span name);
