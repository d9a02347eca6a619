#include "policy/cedar/schema.h"

#include "policy/cedar/shape.h"

/* The types of resource that the actions in a scope apply to. */
static uint32_t resources_of_actions(struct checker *checker, const struct cedar_node *constraint)
{
    uint32_t resources = 0;
    if (!constraint) {
        for (const struct schema_action *action = checker->schema->actions; action->name; action++)
            resources |= UINT32_C(1) << action->resource;
        return resources;
    }
    const struct cedar_node *named = constraint->operands->next;
    for (named = named->kind == NODE_SET ? named->operands : named; named; named = named->next)
        resources |= shape_find_action(checker, named->constant->entity->id, named->offset);
    if (!resources)
        cedar_report(&checker->report, constraint->offset, "this list is empty; name an action");
    return resources;
}

static void check_policy(struct checker *checker, const struct cedar_policy *policy)
{
    checker->resources = resources_of_actions(checker, policy->scope[CEDAR_ACTION]);
    for (size_t i = 0; i < COUNT_OF(policy->scope); i++) {
        if (policy->scope[i])
            shape_of(checker, policy->scope[i]);
    }
    const struct cedar_node *resource = policy->scope[CEDAR_RESOURCE];
    if (resource) {
        struct span type = resource->kind == NODE_IS
                               ? resource->name
                               : resource->operands->next->constant->entity->type;
        checker->resources &= shape_find_type(checker, type, resource->offset);
    }
    shape_of(checker, policy->conditions);
}

bool schema_check(const struct schema *schema, const struct cedar_source *source,
                  const struct cedar_policy *policies, bool trusted, struct error *error)
{
    AUTO_ARENA struct arena arena = {0};
    struct checker checker = {
        .report = {.source = source, .error = error},
        .schema = schema,
        .arena = &arena,
        .trusted = trusted,
    };
    for (; policies && !checker.report.failed; policies = policies->next)
        check_policy(&checker, policies);
    return !checker.report.failed;
}
