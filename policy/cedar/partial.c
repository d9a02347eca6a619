#include "policy/cedar/partial.h"

#define MAY_BE_FALSE CEDAR_OUTCOME_BIT(CEDAR_UNSATISFIED)
#define MAY_BE_TRUE CEDAR_OUTCOME_BIT(CEDAR_SATISFIED)
#define MAY_FAIL CEDAR_OUTCOME_BIT(CEDAR_FAILED)

static bool depends_on(const struct cedar_node *node, cedar_unknown *unknown)
{
    bool depends = unknown(node);
    for (const struct cedar_node *each = node->operands; each && !depends; each = each->next)
        depends = depends_on(each, unknown);
    return depends;
}

static unsigned possible(const struct cedar_request *request, const struct cedar_node *node,
                         cedar_unknown *unknown);

/* One step of && or ||: evaluation goes on to `next` only from the outcome `onward`. */
static unsigned followed_by(const struct cedar_request *request, unsigned so_far, unsigned onward,
                            const struct cedar_node *next, cedar_unknown *unknown)
{
    return so_far & onward ? (so_far & ~onward) | possible(request, next, unknown) : so_far;
}

static unsigned possible_run(const struct cedar_request *request, const struct cedar_node *node,
                             unsigned onward, cedar_unknown *unknown)
{
    unsigned outcomes = onward;
    for (const struct cedar_node *operand = node->operands; operand; operand = operand->next)
        outcomes = followed_by(request, outcomes, onward, operand, unknown);
    return outcomes;
}

static unsigned possible_if(const struct cedar_request *request, const struct cedar_node *node,
                            cedar_unknown *unknown)
{
    const struct cedar_node *then = node->operands->next;
    unsigned test = possible(request, node->operands, unknown);
    return (test & MAY_FAIL) | (test & MAY_BE_TRUE ? possible(request, then, unknown) : 0) |
           (test & MAY_BE_FALSE ? possible(request, then->next, unknown) : 0);
}

static unsigned negated(unsigned outcomes)
{
    return (outcomes & MAY_FAIL) | (outcomes & MAY_BE_TRUE ? MAY_BE_FALSE : 0) |
           (outcomes & MAY_BE_FALSE ? MAY_BE_TRUE : 0);
}

/* `node` stands where a boolean is needed. */
static unsigned possible(const struct cedar_request *request, const struct cedar_node *node,
                         cedar_unknown *unknown)
{
    switch (node->kind) {
    case NODE_AND:
        return possible_run(request, node, MAY_BE_TRUE, unknown);
    case NODE_OR:
        return possible_run(request, node, MAY_BE_FALSE, unknown);
    case NODE_IF:
        return possible_if(request, node, unknown);
    case NODE_NOT:
        return negated(possible(request, node->operands, unknown));
    default:
        break;
    }
    if (depends_on(node, unknown))
        return MAY_BE_FALSE | MAY_BE_TRUE | MAY_FAIL;
    struct cedar_value value;
    if (!cedar_evaluate(request, node, &value) || value.type != CEDAR_BOOL)
        return MAY_FAIL;
    return value.number ? MAY_BE_TRUE : MAY_BE_FALSE;
}

unsigned cedar_apply_partly(const struct cedar_request *request, const struct cedar_policy *policy,
                            cedar_unknown *unknown)
{
    unsigned outcomes = MAY_BE_TRUE;
    for (size_t i = 0; i < COUNT_OF(policy->scope); i++) {
        if (policy->scope[i])
            outcomes = followed_by(request, outcomes, MAY_BE_TRUE, policy->scope[i], unknown);
    }
    return followed_by(request, outcomes, MAY_BE_TRUE, policy->conditions, unknown);
}
