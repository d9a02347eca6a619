/* What Cedar policies could say about a request, part of which is not known. */
#pragma once

#include "policy/cedar/evaluate.h"

#define CEDAR_OUTCOME_BIT(outcome) (1U << (outcome))

/* True if `node` itself, its operands aside, reads what is not known. */
typedef bool cedar_unknown(const struct cedar_node *node);

/*
 * A bit for every outcome that cedar_apply could give, and perhaps for some that it could not:
 * two tests of what is unknown are taken to be independent.
 */
unsigned cedar_apply_partly(const struct cedar_request *request, const struct cedar_policy *policy,
                            cedar_unknown *unknown);
