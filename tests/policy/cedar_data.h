/* Cedar's JSON forms of requests and entities, as our values. */
#pragma once

#include "policy/cedar/evaluate.h"
#include "support/json.h"

/*
 * `request` has the principal, action, resource and context. `schema` is a schema's text, which
 * tells the strings that stand for addresses and decimals from the rest.
 */
struct cedar_request cedar_data_request(const cJSON *request, const cJSON *entities,
                                        const char *schema, struct arena *arena);
