/* A growing list of borrowed strings. */
#pragma once

#include "support/json.h"

/* Starts as {0}. Owns the array, not the strings. */
struct string_list {
    const char **items;
    size_t count;
};

#define AUTO_STRING_LIST AUTO(string_list_release)
void string_list_release(struct string_list *list);

void string_list_add(struct string_list *list, const char *item);
void string_list_add_all(struct string_list *list, const struct string_list *more);
bool string_list_has(const struct string_list *list, const char *item);

/* Adds the strings of `array`, which keeps them. False if it is not an array of strings. */
MUST_CHECK bool string_list_from_json(struct string_list *list, const cJSON *array);
void string_list_to_json(cJSON *parent, const char *name, const struct string_list *list);
