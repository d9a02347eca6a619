/* Our words in Cedar: the schema that rvm.cedarschema publishes, and a request put in its terms. */
#pragma once

#include "policy/cedar/evaluate.h"
#include "policy/cedar/schema.h"
#include "policy/request.h"

extern const struct schema vocabulary_schema;

/* The request has passed the capability check. The result borrows from all three arguments. */
struct cedar_request vocabulary_describe(const struct agent *agent, const struct request *request,
                                         struct arena *arena);
