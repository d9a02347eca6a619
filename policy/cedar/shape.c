#include "policy/cedar/shape.h"

static struct shape expect(struct checker *checker, const struct cedar_node *node,
                           enum cedar_type type)
{
    struct shape shape = shape_of(checker, node);
    if (type != CEDAR_ANY && shape.type != type)
        cedar_report(&checker->report, node->offset, "expected %s here, but this is %s%s",
                     cedar_type_name(type), shape_name(checker, shape),
                     shape.type == CEDAR_STRING && type == CEDAR_SET
                         ? "; match text with like \"*PATTERN*\""
                         : "");
    return shape;
}

/* The shape of a value that is either `known` or what `node` gives. */
static struct shape join(struct checker *checker, struct shape known, const struct cedar_node *node)
{
    struct shape other = expect(checker, node, known.type);
    known.entities |= other.entities;
    if (known.form != other.form)
        known.form = NULL;
    if (!known.items)
        known.items = other.items;
    return known;
}

static struct shape shape_of_set(struct checker *checker, const struct cedar_node *node)
{
    if (!node->operands)
        return shape_plain(CEDAR_SET);
    struct shape *items = arena_new(checker->arena, 1, sizeof *items);
    *items = shape_of(checker, node->operands);
    for (const struct cedar_node *item = node->operands->next; item; item = item->next)
        *items = join(checker, *items, item);
    return (struct shape){.type = CEDAR_SET, .items = items};
}

static struct shape shape_of_record(struct checker *checker, const struct cedar_node *node)
{
    struct shape record = shape_plain(CEDAR_RECORD);
    for (const struct cedar_node *given = node->operands; given; given = given->next) {
        struct shape_field *field = arena_new(checker->arena, 1, sizeof *field);
        field->name = arena_string(checker->arena, given->name);
        field->shape = shape_of(checker, given->operands);
        field->next = record.fields;
        record.fields = field;
    }
    return record;
}

static void check_sought(struct checker *checker, const struct cedar_node *node, struct shape set,
                         struct shape item);

/* `node`, whose shape is `shape`, is compared with something of the shape `other`. */
static void check_comparable(struct checker *checker, const struct cedar_node *node,
                             struct shape shape, struct shape other)
{
    if (shape.type != other.type ||
        (shape.type == CEDAR_ENTITY && !(shape.entities & other.entities)))
        cedar_report(&checker->report, node->offset,
                     "this %s can never match the %s that it is compared with",
                     shape_name(checker, shape), shape_name(checker, other));
    else if (node->constant && node->constant->type == CEDAR_STRING)
        shape_check_form(checker, node->offset, other.form, node->constant->string, TEXT_WHOLE);
    else if (shape.type == CEDAR_SET && other.items)
        check_sought(checker, node, shape, *other.items);
}

/* `item` is sought in the set that `node` gives. */
static void check_sought(struct checker *checker, const struct cedar_node *node, struct shape set,
                         struct shape item)
{
    if (!set.items)
        return;
    if (node->kind != NODE_SET) {
        check_comparable(checker, &(struct cedar_node){.offset = node->offset}, *set.items, item);
        return;
    }
    for (const struct cedar_node *listed = node->operands; listed; listed = listed->next)
        check_comparable(checker, listed, *set.items, item);
}

static const char *example_of(enum cedar_type type)
{
    static const char *const examples[] = {
        [CEDAR_IP] = "10.0.0.1, 10.0.0.0/8 or ::1",
        [CEDAR_DECIMAL] = "1.25, with one to four places",
        [CEDAR_DATETIME] = "2026-01-02 or 2026-01-02T03:04:05Z",
        [CEDAR_DURATION] = "1d2h3m4s5ms",
    };
    return examples[type];
}

static struct shape shape_of_call(struct checker *checker, const struct cedar_node *node)
{
    const struct cedar_function *function = node->function;
    const struct cedar_node *first = node->operands;
    struct shape receiver = expect(checker, first, function->takes[0]);
    struct shape argument =
        first->next ? expect(checker, first->next, function->takes[1]) : receiver;
    if (checker->report.failed)
        return shape_plain(function->gives);

    if (receiver.type == CEDAR_ENTITY && first->next) {
        shape_check_tag(checker, receiver, first->next);
        return shape_plain(function->gives == CEDAR_ANY ? CEDAR_STRING : function->gives);
    }
    if (!function->is_method && first->constant && !node->constant)
        cedar_report(&checker->report, first->offset,
                     "\"%.*s\" is not a valid %s; write it like %s",
                     CEDAR_QUOTE(first->constant->string), cedar_type_name(function->gives),
                     example_of(function->gives));
    else if (receiver.type == CEDAR_SET && first->next && function->takes[1] == CEDAR_ANY)
        check_sought(checker, first, receiver, argument);
    else if (receiver.type == CEDAR_SET && first->next && argument.items)
        check_sought(checker, first, receiver, *argument.items);
    return shape_plain(function->gives);
}

static void check_has(struct checker *checker, const struct cedar_node *node)
{
    struct shape shape = shape_of(checker, node->operands);
    for (const struct cedar_node *step = node->operands->next; step; step = step->next)
        shape = shape_of_attribute(checker, shape, step->constant->string, step->offset);
}

static void check_like(struct checker *checker, const struct cedar_node *node)
{
    struct shape subject = expect(checker, node->operands, CEDAR_STRING);
    enum text_place place = node->pattern->next ? TEXT_START : TEXT_WHOLE;
    for (const struct cedar_piece *piece = node->pattern; piece; piece = piece->next) {
        shape_check_form(checker, node->offset, subject.form, piece->text, place);
        place = TEXT_INSIDE;
    }
}

/* An entity's ancestors are all of its own type. */
static void check_is_or_in(struct checker *checker, const struct cedar_node *node)
{
    struct shape subject = shape_of(checker, node->operands);
    if (subject.type != CEDAR_ENTITY)
        cedar_report(&checker->report, node->operands->offset,
                     "'in' and 'is' take an entity, but this is %s; "
                     "to look in a list, write [...].contains(VALUE)",
                     shape_name(checker, subject));
    if (node->kind == NODE_IS)
        check_comparable(checker, node,
                         shape_entity(shape_find_type(checker, node->name, node->offset)), subject);
    const struct cedar_node *group = node->operands->next;
    if (!group)
        return;
    struct shape groups = shape_of(checker, group);
    if (groups.type == CEDAR_SET)
        check_sought(checker, group, groups, subject);
    else
        check_comparable(checker, group, groups, subject);
}

static void check_comparison(struct checker *checker, const struct cedar_node *node)
{
    const struct cedar_node *first = node->operands;
    struct shape left = shape_of(checker, first);
    struct shape right = shape_of(checker, first->next);
    check_comparable(checker, first->next, right, left);
    check_comparable(checker, first, left, right);
    if (node->kind != NODE_EQUAL && node->kind != NODE_NOT_EQUAL &&
        !cedar_type_is_ordered(left.type))
        cedar_report(&checker->report, node->offset,
                     "< and > compare a Long, datetime or duration, but this is %s",
                     shape_name(checker, left));
}

static struct shape shape_of_operator(struct checker *checker, const struct cedar_node *node,
                                      enum cedar_type type)
{
    for (const struct cedar_node *operand = node->operands; operand; operand = operand->next)
        expect(checker, operand, type);
    return shape_plain(type);
}

struct shape shape_of(struct checker *checker, const struct cedar_node *node)
{
    const struct cedar_node *first = node->operands;
    switch (node->kind) {
    case NODE_LITERAL:
        return shape_of_literal(checker, node);
    case NODE_VARIABLE:
        return shape_of_variable(checker, node->variable);
    case NODE_SET:
        return shape_of_set(checker, node);
    case NODE_RECORD:
        return shape_of_record(checker, node);
    case NODE_CALL:
        return shape_of_call(checker, node);
    case NODE_IF:
        expect(checker, first, CEDAR_BOOL);
        return join(checker, shape_of(checker, first->next), first->next->next);
    case NODE_AND:
    case NODE_OR:
    case NODE_NOT:
        return shape_of_operator(checker, node, CEDAR_BOOL);
    case NODE_NEGATE:
    case NODE_ADD:
    case NODE_SUBTRACT:
    case NODE_MULTIPLY:
        return shape_of_operator(checker, node, CEDAR_LONG);
    case NODE_ATTRIBUTE:
        return shape_of_attribute(checker, shape_of(checker, first), node->name, node->offset);
    case NODE_HAS:
        check_has(checker, node);
        break;
    case NODE_LIKE:
        check_like(checker, node);
        break;
    case NODE_IS:
    case NODE_IN:
        check_is_or_in(checker, node);
        break;
    default:
        check_comparison(checker, node);
    }
    return shape_plain(CEDAR_BOOL);
}
