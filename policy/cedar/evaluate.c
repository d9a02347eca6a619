#include "policy/cedar/evaluate.h"

#include "policy/cedar/like.h"

static bool evaluate_as(const struct cedar_request *request, const struct cedar_node *node,
                        enum cedar_type type, struct cedar_value *value)
{
    return cedar_evaluate(request, node, value) && (type == CEDAR_ANY || value->type == type);
}

static bool answer(struct cedar_value *value, bool truth)
{
    *value = cedar_bool(truth);
    return true;
}

static bool evaluate_set(const struct cedar_request *request, const struct cedar_node *node,
                         struct cedar_value *value)
{
    struct cedar_value *items = arena_new(request->arena, node->operand_count, sizeof *items);
    size_t count = 0;
    for (const struct cedar_node *item = node->operands; item; item = item->next) {
        if (!cedar_evaluate(request, item, &items[count++]))
            return false;
    }
    *value = cedar_set(items, count);
    return true;
}

static bool evaluate_record(const struct cedar_request *request, const struct cedar_node *node,
                            struct cedar_value *value)
{
    struct cedar_field *fields = arena_new(request->arena, node->operand_count, sizeof *fields);
    size_t count = 0;
    for (const struct cedar_node *field = node->operands; field; field = field->next) {
        fields[count].name = field->name;
        if (!cedar_evaluate(request, field, &fields[count++].value))
            return false;
    }
    *value = cedar_record(fields, count);
    return true;
}

static bool evaluate_call(const struct cedar_request *request, const struct cedar_node *node,
                          struct cedar_value *value)
{
    const struct cedar_function *function = node->function;
    struct cedar_call call = {
        .function = function,
        .store = request->store,
        .arena = request->arena,
        .result.type = function->gives,
    };
    const struct cedar_node *argument = node->operands;
    for (size_t i = 0; i < function->arity; i++, argument = argument->next) {
        if (!evaluate_as(request, argument, function->takes[i], &call.arguments[i]))
            return false;
    }
    if (!function->apply(&call))
        return false;
    *value = call.result;
    return true;
}

static bool evaluate_if(const struct cedar_request *request, const struct cedar_node *node,
                        struct cedar_value *value)
{
    const struct cedar_node *then = node->operands->next;
    return evaluate_as(request, node->operands, CEDAR_BOOL, value) &&
           cedar_evaluate(request, value->number ? then : then->next, value);
}

/* False if `subject` is of a type without attributes. Otherwise `found` is NULL if it lacks it. */
static bool find_attribute(const struct cedar_request *request, const struct cedar_value *subject,
                           struct span name, const struct cedar_value **found)
{
    if (subject->type == CEDAR_RECORD) {
        *found = cedar_record_get(subject->record, name);
        return true;
    }
    if (subject->type != CEDAR_ENTITY)
        return false;
    const struct cedar_entity *entity = cedar_store_find(request->store, subject->entity);
    *found = entity ? cedar_record_get(entity->attributes, name) : NULL;
    return true;
}

/*
 * Evaluates without copying what is stored already, which is all that most rules read. The result
 * may be `scratch`, and is NULL for an error.
 */
static const struct cedar_value *refer(const struct cedar_request *request,
                                       const struct cedar_node *node, struct cedar_value *scratch)
{
    if (node->constant)
        return node->constant;
    if (node->kind == NODE_VARIABLE)
        return &request->variables[node->variable];
    if (node->kind != NODE_ATTRIBUTE)
        return cedar_evaluate(request, node, scratch) ? scratch : NULL;
    const struct cedar_value *found = refer(request, node->operands, scratch);
    return found && find_attribute(request, found, node->name, &found) ? found : NULL;
}

static bool evaluate_stored(const struct cedar_request *request, const struct cedar_node *node,
                            struct cedar_value *value)
{
    const struct cedar_value *found = refer(request, node, value);
    if (found)
        *value = *found;
    return found != NULL;
}

static bool evaluate_has(const struct cedar_request *request, const struct cedar_node *node,
                         struct cedar_value *value)
{
    if (!cedar_evaluate(request, node->operands, value))
        return false;
    const struct cedar_value *found = value;
    for (const struct cedar_node *step = node->operands->next; step && found; step = step->next) {
        if (!find_attribute(request, found, step->constant->string, &found))
            return false;
    }
    return answer(value, found != NULL);
}

/* `member` is `in` the entity, or in one of the set of entities, that `group` evaluates to. */
static bool evaluate_membership(const struct cedar_request *request, const struct cedar_uid *member,
                                const struct cedar_node *group, struct cedar_value *value)
{
    if (!cedar_evaluate(request, group, value))
        return false;
    struct cedar_set groups = value->type == CEDAR_SET ? value->set : (struct cedar_set){value, 1};
    bool found = false;
    for (size_t i = 0; i < groups.count; i++) {
        if (groups.items[i].type != CEDAR_ENTITY)
            return false;
        found = found || cedar_store_is_in(request->store, member, groups.items[i].entity);
    }
    return answer(value, found);
}

static bool evaluate_is_or_in(const struct cedar_request *request, const struct cedar_node *node,
                              struct cedar_value *value)
{
    if (!evaluate_as(request, node->operands, CEDAR_ENTITY, value))
        return false;
    if (node->kind == NODE_IS && !span_equal(value->entity->type, node->name))
        return answer(value, false);
    if (!node->operands->next)
        return answer(value, true);
    return evaluate_membership(request, value->entity, node->operands->next, value);
}

static bool compare(enum node_kind kind, int64_t left, int64_t right)
{
    switch (kind) {
    case NODE_LESS:
        return left < right;
    case NODE_LESS_OR_EQUAL:
        return left <= right;
    case NODE_GREATER:
        return left > right;
    default:
        return left >= right;
    }
}

static bool evaluate_binary(const struct cedar_request *request, const struct cedar_node *node,
                            struct cedar_value *value)
{
    struct cedar_value left;
    struct cedar_value right;
    if (!cedar_evaluate(request, node->operands, &left) ||
        !cedar_evaluate(request, node->operands->next, &right))
        return false;
    if (left.type != right.type)
        return false;

    bool longs = left.type == CEDAR_LONG;
    value->type = CEDAR_LONG;
    switch (node->kind) {
    case NODE_ADD:
        return longs && !__builtin_add_overflow(left.number, right.number, &value->number);
    case NODE_SUBTRACT:
        return longs && !__builtin_sub_overflow(left.number, right.number, &value->number);
    case NODE_MULTIPLY:
        return longs && !__builtin_mul_overflow(left.number, right.number, &value->number);
    default:
        return cedar_type_is_ordered(left.type) &&
               answer(value, compare(node->kind, left.number, right.number));
    }
}

static enum cedar_outcome outcome_of(bool truth)
{
    return truth ? CEDAR_SATISFIED : CEDAR_UNSATISFIED;
}

static enum cedar_outcome test(const struct cedar_request *request, const struct cedar_node *node);

/* && and ||, which stop at the first operand whose outcome is not `usual`. */
static enum cedar_outcome test_run(const struct cedar_request *request,
                                   const struct cedar_node *node, enum cedar_outcome usual)
{
    enum cedar_outcome outcome = usual;
    for (const struct cedar_node *each = node->operands; each && outcome == usual;
         each = each->next)
        outcome = test(request, each);
    return outcome;
}

static enum cedar_outcome test_like(const struct cedar_request *request,
                                    const struct cedar_node *node)
{
    struct cedar_value scratch;
    const struct cedar_value *text = refer(request, node->operands, &scratch);
    if (!text || text->type != CEDAR_STRING)
        return CEDAR_FAILED;
    return outcome_of(cedar_is_like(text->string, node->pattern));
}

static enum cedar_outcome test_equality(const struct cedar_request *request,
                                        const struct cedar_node *node)
{
    struct cedar_value scratch[2];
    const struct cedar_value *left = refer(request, node->operands, &scratch[0]);
    const struct cedar_value *right = refer(request, node->operands->next, &scratch[1]);
    if (!left || !right)
        return CEDAR_FAILED;
    return outcome_of((cedar_compare(left, right) == 0) == (node->kind == NODE_EQUAL));
}

static enum cedar_outcome test_value(const struct cedar_request *request,
                                     const struct cedar_node *node)
{
    struct cedar_value value;
    return evaluate_as(request, node, CEDAR_BOOL, &value) ? outcome_of(value.number) : CEDAR_FAILED;
}

/* Evaluates what must be a Bool. The commonest operators are worked out here, without values. */
static enum cedar_outcome test(const struct cedar_request *request, const struct cedar_node *node)
{
    switch (node->constant ? NODE_LITERAL : node->kind) {
    case NODE_AND:
        return test_run(request, node, CEDAR_SATISFIED);
    case NODE_OR:
        return test_run(request, node, CEDAR_UNSATISFIED);
    case NODE_NOT: {
        enum cedar_outcome inner = test(request, node->operands);
        return inner == CEDAR_FAILED ? inner : outcome_of(inner == CEDAR_UNSATISFIED);
    }
    case NODE_LIKE:
        return test_like(request, node);
    case NODE_EQUAL:
    case NODE_NOT_EQUAL:
        return test_equality(request, node);
    default:
        return test_value(request, node);
    }
}

static bool evaluate_test(const struct cedar_request *request, const struct cedar_node *node,
                          struct cedar_value *value)
{
    enum cedar_outcome outcome = test(request, node);
    return outcome != CEDAR_FAILED && answer(value, outcome == CEDAR_SATISFIED);
}

bool cedar_evaluate(const struct cedar_request *request, const struct cedar_node *node,
                    struct cedar_value *value)
{
    if (node->constant) {
        *value = *node->constant;
        return true;
    }
    switch (node->kind) {
    case NODE_VARIABLE:
    case NODE_ATTRIBUTE:
        return evaluate_stored(request, node, value);
    case NODE_SET:
        return evaluate_set(request, node, value);
    case NODE_RECORD:
        return evaluate_record(request, node, value);
    case NODE_FIELD:
        return cedar_evaluate(request, node->operands, value);
    case NODE_CALL:
        return evaluate_call(request, node, value);
    case NODE_IF:
        return evaluate_if(request, node, value);
    case NODE_AND:
    case NODE_OR:
    case NODE_NOT:
    case NODE_LIKE:
    case NODE_EQUAL:
    case NODE_NOT_EQUAL:
        return evaluate_test(request, node, value);
    case NODE_NEGATE:
        return evaluate_as(request, node->operands, CEDAR_LONG, value) &&
               !__builtin_sub_overflow(0, value->number, &value->number);
    case NODE_HAS:
        return evaluate_has(request, node, value);
    case NODE_IS:
    case NODE_IN:
        return evaluate_is_or_in(request, node, value);
    default:
        return evaluate_binary(request, node, value);
    }
}

enum cedar_outcome cedar_apply(const struct cedar_request *request,
                               const struct cedar_policy *policy)
{
    for (size_t i = 0; i < COUNT_OF(policy->scope); i++) {
        enum cedar_outcome outcome =
            policy->scope[i] ? test(request, policy->scope[i]) : CEDAR_SATISFIED;
        if (outcome != CEDAR_SATISFIED)
            return outcome;
    }
    return test(request, policy->conditions);
}

bool cedar_may_apply(const struct cedar_policy *policy, const struct cedar_uid *action,
                     struct span resource_type, struct arena *arena)
{
    const struct cedar_node *resource = policy->scope[CEDAR_RESOURCE];
    if (resource && resource->kind == NODE_IS && !span_equal(resource->name, resource_type))
        return false;
    struct cedar_request request = {.variables[CEDAR_ACTION] = cedar_entity(action),
                                    .arena = arena};
    return !policy->scope[CEDAR_ACTION] ||
           test(&request, policy->scope[CEDAR_ACTION]) != CEDAR_UNSATISFIED;
}
