/* The operator's own answers for names: --resolve. */
#pragma once

#include "broker/network/lookup.h"
#include "support/json.h"

struct answer {
    struct endpoint scope;
    struct addresses addresses;
};

/* Starts as {0}. */
struct answers {
    struct answer *items;
    size_t count;
};

void answers_release(struct answers *answers);

/* NAME=ADDRESS, or curl's NAME:PORT:ADDRESS. NAME may be a wildcard, and ADDRESS a list. */
MUST_CHECK bool answers_add(struct answers *answers, const char *text, struct error *error);

/* The narrowest answer that holds this name, or NULL. */
const struct addresses *answers_find(const struct answers *answers,
                                     const struct endpoint *endpoint);

/* Adds a member for each to `object`. */
void answers_describe(const struct answers *answers, cJSON *object);
