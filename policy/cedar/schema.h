/*
 * Checking policies against a schema, so that a typo is an error and not a rule that never holds.
 */
#pragma once

#include "policy/cedar/syntax.h"

#define SCHEMA_MAX_TYPES 31

enum text_place {
    TEXT_WHOLE,
    TEXT_START,
    TEXT_INSIDE,
};

/* What is known of a string beyond its type. */
struct schema_form {
    bool (*can_hold)(struct span text, enum text_place place);
    const char *description; /* completes "it is ..." */
};

/* Every list in a schema ends with an entry that has no name. */
struct schema_attribute {
    const char *name;
    enum cedar_type type; /* not an entity or a record; a set holds strings */
    bool confidential;
    const struct schema_form *form; /* or NULL */
};

struct schema_type {
    const char *name;
    const struct schema_attribute *attributes;
    const struct schema_form *id_form;  /* or NULL */
    const struct schema_form *tag_form; /* of its tags' names, or NULL if it has no tags */
};

struct schema_action {
    const char *name;
    unsigned resource; /* an index into the types */
};

/* There is one type of principal, the context is empty, and every tag holds a string. */
struct schema {
    const struct schema_type *types;
    const struct schema_action *actions;
    unsigned principal;
};

/*
 * Refuses a name that the schema lacks, an operand of the wrong type, and a comparison that can
 * never hold. An attribute passes if any resource in the policy's scope has it. Unless `trusted`,
 * confidential attributes are refused too.
 */
MUST_CHECK bool schema_check(const struct schema *schema, const struct cedar_source *source,
                             const struct cedar_policy *policies, bool trusted,
                             struct error *error);
