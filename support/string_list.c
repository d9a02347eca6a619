#include "support/string_list.h"

#include <stdlib.h>
#include <string.h>

void string_list_release(struct string_list *list)
{
    free(list->items);
    *list = (struct string_list){0};
}

void string_list_add(struct string_list *list, const char *item)
{
    list->items = memory_grow(list->items, list->count, sizeof item);
    list->items[list->count++] = item;
}

void string_list_add_all(struct string_list *list, const struct string_list *more)
{
    for (size_t i = 0; i < more->count; i++)
        string_list_add(list, more->items[i]);
}

bool string_list_has(const struct string_list *list, const char *item)
{
    for (size_t i = 0; i < list->count; i++) {
        if (strcmp(list->items[i], item) == 0)
            return true;
    }
    return false;
}

bool string_list_from_json(struct string_list *list, const cJSON *array)
{
    const cJSON *item;
    cJSON_ArrayForEach (item, array) {
        if (!cJSON_IsString(item))
            return false;
        string_list_add(list, item->valuestring);
    }
    return cJSON_IsArray(array);
}

void string_list_to_json(cJSON *parent, const char *name, const struct string_list *list)
{
    cJSON *array = json_add_array(parent, name);
    for (size_t i = 0; i < list->count; i++)
        json_add_string(array, NULL, list->items[i]);
}
