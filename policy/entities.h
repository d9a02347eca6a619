/* A request put in Cedar's terms, which are those of vocabulary.h. */
#pragma once

#include "policy/cedar/partial.h"
#include "policy/request.h"

/* The request has passed the capability check. The result borrows from all three arguments. */
struct cedar_request entities_describe(const struct agent *agent, const struct request *request,
                                       struct arena *arena);

/* Tells the expressions that read what the request leaves open; NULL if it leaves nothing open. */
cedar_unknown *entities_unknown(const struct request *request);
