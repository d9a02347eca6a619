/* What Cedar policies say about a request. */
#pragma once

#include "policy/cedar/syntax.h"

struct cedar_request {
    struct cedar_value variables[CEDAR_VARIABLE_COUNT]; /* three entities and a record */
    struct cedar_store store;
    struct arena *arena; /* for the values that are made along the way */
};

/* False is an error: a wrong type, a missing attribute or tag, an overflow, malformed text. */
MUST_CHECK bool cedar_evaluate(const struct cedar_request *request, const struct cedar_node *node,
                               struct cedar_value *value);

enum cedar_outcome {
    CEDAR_UNSATISFIED,
    CEDAR_SATISFIED,
    CEDAR_FAILED,
};

/* Combining the outcomes is left to the caller, since Cedar skips a failure and rvm does not. */
enum cedar_outcome cedar_apply(const struct cedar_request *request,
                               const struct cedar_policy *policy);

/*
 * False if the policy's scope leaves it unsatisfied by every request for this action, which is in
 * no group, on a resource of this type. A scope never fails, so skipping it then hides no error.
 */
bool cedar_may_apply(const struct cedar_policy *policy, const struct cedar_uid *action,
                     struct span resource_type, struct arena *arena);
