/* Reading and building JSON trees. */
#include "support/json.h"

#include <string.h>

#include "support/text.h"

void json_release(cJSON **json)
{
    cJSON_Delete(*json);
    *json = NULL;
}

const cJSON *json_get(const cJSON *object, const char *name)
{
    const cJSON *member = cJSON_IsObject(object) ? object->child : NULL;
    /* Most names differ at once, and checking a log looks up twenty in each receipt. */
    while (member && (*member->string != *name || strcmp(member->string, name) != 0))
        member = member->next;
    return member;
}

const char *json_get_string(const cJSON *object, const char *name)
{
    return cJSON_GetStringValue(json_get(object, name));
}

const char *json_get_text(const cJSON *object, const char *name)
{
    return json_get_string(object, name) ?: "";
}

bool json_string_is(const cJSON *object, const char *name, const char *expected)
{
    const char *value = json_get_string(object, name);
    return value && strcmp(value, expected) == 0;
}

bool json_as_integer(const cJSON *json, int64_t *value)
{
    if (!cJSON_IsNumber(json) || __builtin_fabs(json->valuedouble) > (double)JSON_MAX_INTEGER)
        return false;
    *value = (int64_t)json->valuedouble;
    return (double)*value == json->valuedouble;
}

bool json_get_u64(const cJSON *object, const char *name, uint64_t *value)
{
    int64_t integer;
    if (!json_as_integer(json_get(object, name), &integer) || integer < 0)
        return false;
    *value = (uint64_t)integer;
    return true;
}

bool json_lists(const cJSON *array, const char *text)
{
    const cJSON *item;
    cJSON_ArrayForEach (item, array) {
        if (cJSON_IsString(item) && strcmp(item->valuestring, text) == 0)
            return true;
    }
    return false;
}

cJSON *json_new_object(void)
{
    cJSON *object = cJSON_CreateObject();
    INVARIANT(object != NULL);
    return object;
}

cJSON *json_new_array(void)
{
    cJSON *array = cJSON_CreateArray();
    INVARIANT(array != NULL);
    return array;
}

cJSON *json_copy_object(const cJSON *object)
{
    cJSON *copy = object ? cJSON_Duplicate(object, true) : cJSON_CreateObject();
    INVARIANT(cJSON_IsObject(copy));
    return copy;
}

cJSON *json_add(cJSON *parent, const char *name, cJSON *child)
{
    INVARIANT(name ? cJSON_IsObject(parent) : cJSON_IsArray(parent));
    AUTO_BUFFER struct buffer escaped = {0};
    if (name && !text_is_utf8(span_of_string(name))) {
        text_put_escaped(&escaped, span_of_string(name));
        name = buffer_string(&escaped);
    }
    cJSON *replaced = name ? cJSON_DetachItemFromObjectCaseSensitive(parent, name) : NULL;
    bool added =
        name ? cJSON_AddItemToObject(parent, name, child) : cJSON_AddItemToArray(parent, child);
    INVARIANT(added);
    cJSON_Delete(replaced);
    return child;
}

void json_merge(cJSON *object, const cJSON *more)
{
    for (const cJSON *each = cJSON_IsObject(more) ? more->child : NULL; each; each = each->next)
        json_add(object, each->string, cJSON_Duplicate(each, true));
}

cJSON *json_add_object(cJSON *parent, const char *name)
{
    return json_add(parent, name, cJSON_CreateObject());
}

cJSON *json_add_array(cJSON *parent, const char *name)
{
    return json_add(parent, name, cJSON_CreateArray());
}

void json_add_bool(cJSON *parent, const char *name, bool value)
{
    json_add(parent, name, cJSON_CreateBool(value));
}

void json_add_integer(cJSON *parent, const char *name, int64_t value)
{
    INVARIANT(value >= -JSON_MAX_INTEGER && value <= JSON_MAX_INTEGER);
    json_add(parent, name, cJSON_CreateNumber((double)value));
}

void json_add_u64(cJSON *parent, const char *name, uint64_t value)
{
    json_add_integer(parent, name, value > JSON_MAX_INTEGER ? JSON_MAX_INTEGER : (int64_t)value);
}

void json_add_string(cJSON *parent, const char *name, const char *value)
{
    if (!value)
        json_add(parent, name, cJSON_CreateNull());
    else if (text_is_utf8(span_of_string(value)))
        json_add(parent, name, cJSON_CreateString(value));
    else
        json_add_bytes(parent, name, span_of_string(value));
}

void json_add_format(cJSON *parent, const char *name, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = string_format_list(format, arguments);
    va_end(arguments);
    json_add_string(parent, name, text);
}

void json_add_bytes(cJSON *parent, const char *name, struct span value)
{
    AUTO_BUFFER struct buffer escaped = {0};
    text_put_escaped(&escaped, value);
    json_add(parent, name, cJSON_CreateString(buffer_string(&escaped)));
}
