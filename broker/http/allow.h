/* Paths in the one spelling that is judged and sent, and the config's `allow` lists. */
#pragma once

#include "support/json.h"

#define ALLOW_MAX_PATH 2048

/*
 * Appends `path` with its unreserved characters decoded and its other escapes in upper case.
 * Refuses one that servers read in more than one way.
 */
MUST_CHECK bool allow_normalise_path(struct span path, struct buffer *out, struct error *error);

/* Refuses a query in which a server could find another method or, for a model, another model. */
MUST_CHECK bool allow_check_query(struct span query, bool for_model, struct error *error);

struct allow_rule {
    char *method; /* "*" for any but TRACE */
    char *path;
    bool is_prefix;
};

/* Starts as {0}. */
struct allow_list {
    struct allow_rule *items;
    size_t count;
};

/* Adds "METHOD /path", which may end with a `*`. */
MUST_CHECK bool allow_list_add(struct allow_list *rules, const char *text, struct error *error);
bool allow_list_has(const struct allow_list *rules, const char *method, const char *path);
void allow_list_to_json(cJSON *parent, const char *name, const struct allow_list *rules);
void allow_list_release(struct allow_list *rules);
