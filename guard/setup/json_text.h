/*
 * Editing a JSON file that is someone else's, as text: every byte outside the edit stays. It may
 * have comments, trailing commas and a byte-order mark. An edit outdates every place.
 */
#pragma once

#include "support/json.h"

/* The caller fills `text` of a zeroed one, then calls json_text_check. */
struct json_text {
    struct buffer text;
    struct buffer bare; /* the same, with spaces for comments */
};

#define AUTO_JSON_TEXT AUTO(json_text_release)
void json_text_release(struct json_text *json);

/* The error gives the line and column. */
MUST_CHECK bool json_text_check(struct json_text *json, struct error *error);

/* Offsets of an element, or of a member, which starts with its name. */
struct json_place {
    size_t start;
    size_t value;
    size_t end;
};

struct json_place json_text_root(const struct json_text *json);

/* '{', '[', '"' and so on. */
static inline int json_text_kind(const struct json_text *json, struct json_place place)
{
    return json->bare.data[place.value];
}

/* Moves `child`, which starts as {0}, to the next in an object or array. False after the last. */
bool json_text_next(const struct json_text *json, struct json_place parent,
                    struct json_place *child);
bool json_text_member(const struct json_text *json, struct json_place object, const char *name,
                      struct json_place *member);

/* The caller releases it. */
cJSON *json_text_value(const struct json_text *json, struct json_place place);

/* It holds nothing, not even a comment. */
bool json_text_is_blank(const struct json_text *json, struct json_place parent);

/*
 * Adds a last child, laid out like its neighbours; `name` is NULL in an array. True if it also had
 * to move the closing bracket to a line of its own.
 */
bool json_text_append(struct json_text *json, struct json_place parent, const char *name,
                      const cJSON *value);

/* Undoes that. `rejoin` moves the closing bracket back, if nothing else is left. */
void json_text_remove(struct json_text *json, struct json_place parent, struct json_place child,
                      bool rejoin);

void json_text_set_string(struct json_text *json, struct json_place place, const char *value);
