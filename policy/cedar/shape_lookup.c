/* Looking a policy's names up in the schema. */
#include "policy/cedar/shape.h"
#include "support/suggest.h"

const char *shape_name(const struct checker *checker, struct shape shape)
{
    if (shape.type != CEDAR_ENTITY || __builtin_popcount(shape.entities) != 1)
        return cedar_type_name(shape.type);
    if (shape.entities == ACTION_BIT)
        return "Action";
    return checker->schema->types[__builtin_ctz(shape.entities)].name;
}

static void refuse_name(struct checker *checker, uint32_t offset, const char *what,
                        const struct suggestion *suggestion)
{
    cedar_report(&checker->report, offset, "unknown %s '%.*s'; %s", what,
                 CEDAR_QUOTE(suggestion->typed), suggestion_advice(suggestion).text);
}

void shape_check_form(struct checker *checker, uint32_t offset, const struct schema_form *form,
                      struct span text, enum text_place place)
{
    if (form && !form->can_hold(text, place))
        cedar_report(&checker->report, offset, "\"%.*s\" can never match here: the value is %s",
                     CEDAR_QUOTE(text), form->description);
}

uint32_t shape_find_type(struct checker *checker, struct span name, uint32_t offset)
{
    const struct schema_type *types = checker->schema->types;
    if (span_is(name, "Action"))
        return ACTION_BIT;
    for (unsigned i = 0; types[i].name; i++) {
        if (span_is(name, types[i].name))
            return UINT32_C(1) << i;
    }
    struct suggestion suggestion = {.typed = name};
    suggestion_offer(&suggestion, "Action");
    for (unsigned i = 0; types[i].name; i++)
        suggestion_offer(&suggestion, types[i].name);
    refuse_name(checker, offset, "entity type", &suggestion);
    return 0;
}

uint32_t shape_find_action(struct checker *checker, struct span name, uint32_t offset)
{
    const struct schema_action *action;
    for (action = checker->schema->actions; action->name; action++) {
        if (span_is(name, action->name))
            return UINT32_C(1) << action->resource;
    }
    struct suggestion suggestion = {.typed = name};
    for (action = checker->schema->actions; action->name; action++)
        suggestion_offer(&suggestion, action->name);
    refuse_name(checker, offset, "action", &suggestion);
    return 0;
}

struct shape shape_of_literal(struct checker *checker, const struct cedar_node *node)
{
    if (node->constant->type != CEDAR_ENTITY)
        return shape_plain(node->constant->type);
    const struct cedar_uid *uid = node->constant->entity;
    uint32_t type = shape_find_type(checker, uid->type, node->offset);
    if (type == ACTION_BIT)
        shape_find_action(checker, uid->id, node->offset);
    else if (type)
        shape_check_form(checker, node->offset, checker->schema->types[__builtin_ctz(type)].id_form,
                         uid->id, TEXT_WHOLE);
    return shape_entity(type);
}

struct shape shape_of_variable(const struct checker *checker, enum cedar_variable variable)
{
    switch (variable) {
    case CEDAR_PRINCIPAL:
        return shape_entity(UINT32_C(1) << checker->schema->principal);
    case CEDAR_ACTION:
        return shape_entity(ACTION_BIT);
    case CEDAR_RESOURCE:
        return shape_entity(checker->resources);
    default:
        return shape_plain(CEDAR_RECORD);
    }
}

static struct shape shape_of_field(struct checker *checker, struct shape record, struct span name,
                                   uint32_t offset)
{
    const struct shape_field *field;
    for (field = record.fields; field; field = field->next) {
        if (span_is(name, field->name))
            return field->shape;
    }
    struct suggestion suggestion = {.typed = name};
    for (field = record.fields; field; field = field->next)
        suggestion_offer(&suggestion, field->name);
    refuse_name(checker, offset, "attribute", &suggestion);
    return shape_plain(CEDAR_ANY);
}

static void refuse_attribute(struct checker *checker, struct shape subject, struct span name,
                             uint32_t offset)
{
    const struct schema_type *types = checker->schema->types;
    struct suggestion suggestion = {.typed = name};
    for (unsigned i = 0; types[i].name; i++) {
        const struct schema_attribute *attribute = types[i].attributes;
        for (; subject.entities >> i & 1 && attribute->name; attribute++)
            suggestion_offer(&suggestion, attribute->name);
    }
    cedar_report(&checker->report, offset, "%s has no attribute '%.*s'; %s",
                 shape_name(checker, subject), CEDAR_QUOTE(name),
                 suggestion_advice(&suggestion).text);
}

/* By name alone: an `if` can give an entity where its first branch has the shape of a record. */
static void check_not_confidential(struct checker *checker, struct span name, uint32_t offset)
{
    for (const struct schema_type *type = checker->schema->types; type->name; type++) {
        for (const struct schema_attribute *each = type->attributes; each->name; each++) {
            if (each->confidential && span_is(name, each->name))
                cedar_report(&checker->report, offset,
                             "only the operator's policy may use '%s'; remove it", each->name);
        }
    }
}

struct shape shape_of_attribute(struct checker *checker, struct shape subject, struct span name,
                                uint32_t offset)
{
    static const struct shape strings = {.type = CEDAR_STRING};
    if (!checker->trusted)
        check_not_confidential(checker, name, offset);
    if (subject.type == CEDAR_RECORD)
        return shape_of_field(checker, subject, name, offset);

    const struct schema_type *types = checker->schema->types;
    struct shape shape = {.type = CEDAR_ANY, .items = &strings};
    for (unsigned i = 0; types[i].name; i++) {
        const struct schema_attribute *attribute = types[i].attributes;
        for (; subject.entities >> i & 1 && attribute->name; attribute++) {
            if (!span_is(name, attribute->name))
                continue;
            shape.form = shape.type == CEDAR_ANY ? attribute->form : NULL;
            shape.type = attribute->type;
        }
    }
    if (shape.type == CEDAR_ANY)
        refuse_attribute(checker, subject, name, offset);
    return shape;
}

void shape_check_tag(struct checker *checker, struct shape subject, const struct cedar_node *name)
{
    const struct schema_type *types = checker->schema->types;
    const struct schema_form *form = NULL;
    for (unsigned i = 0; types[i].name && !form; i++)
        form = subject.entities >> i & 1 ? types[i].tag_form : NULL;
    if (!form)
        cedar_report(&checker->report, name->offset, "%s has no tags; use an attribute",
                     shape_name(checker, subject));
    else if (name->constant)
        shape_check_form(checker, name->offset, form, name->constant->string, TEXT_WHOLE);
}
