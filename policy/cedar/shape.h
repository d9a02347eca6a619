/* What the schema check's files share. Faults go to the report, and the walk carries on. */
#pragma once

#include "policy/cedar/report.h"
#include "policy/cedar/schema.h"

#define ACTION_BIT (UINT32_C(1) << SCHEMA_MAX_TYPES)

/* What is known of an expression before any request. */
struct shape {
    enum cedar_type type;
    uint32_t entities;              /* a bit for each type that an entity may have */
    const struct schema_form *form; /* of a string */
    const struct shape *items;      /* of a set, unless it is empty */
    const struct shape_field *fields;
};

struct shape_field {
    const char *name;
    struct shape shape;
    const struct shape_field *next;
};

struct checker {
    struct cedar_report report;
    const struct schema *schema;
    struct arena *arena;
    bool trusted;
    uint32_t resources; /* the types that this policy's scope leaves */
};

static inline struct shape shape_plain(enum cedar_type type)
{
    return (struct shape){.type = type};
}

static inline struct shape shape_entity(uint32_t entities)
{
    return (struct shape){.type = CEDAR_ENTITY, .entities = entities};
}

/* Checks an expression and all within it. */
struct shape shape_of(struct checker *checker, const struct cedar_node *node);

/* shape_lookup.c */
const char *shape_name(const struct checker *checker, struct shape shape);
void shape_check_form(struct checker *checker, uint32_t offset, const struct schema_form *form,
                      struct span text, enum text_place place);
uint32_t shape_find_type(struct checker *checker, struct span name, uint32_t offset);
/* The bit of the type of resource that the action applies to. */
uint32_t shape_find_action(struct checker *checker, struct span name, uint32_t offset);
struct shape shape_of_literal(struct checker *checker, const struct cedar_node *node);
struct shape shape_of_variable(const struct checker *checker, enum cedar_variable variable);
struct shape shape_of_attribute(struct checker *checker, struct shape subject, struct span name,
                                uint32_t offset);
void shape_check_tag(struct checker *checker, struct shape subject, const struct cedar_node *name);
