/* A request put in Cedar's terms, which are those of vocabulary.h. */
#pragma once

#include "policy/cedar/evaluate.h"
#include "policy/request.h"

/* The request has passed the capability check. The result borrows from all three arguments. */
struct cedar_request entities_describe(const struct agent *agent, const struct request *request,
                                       struct arena *arena);
