#include "tests/policy/cedar_data.h"

#include <string.h>

#include "tests/harness.h"

struct converter {
    const char *schema;
    struct arena *arena;
};

static struct cedar_value value_of(const struct converter *converter, const cJSON *json);

static struct cedar_uid uid_of(const cJSON *json)
{
    return (struct cedar_uid){span_of_string(json_get_string(json, "type")),
                              span_of_string(json_get_string(json, "id"))};
}

static struct cedar_value construct(const struct converter *converter, const char *name,
                                    const char *text)
{
    const struct cedar_function *function = cedar_functions;
    while (strcmp(function->name, name) != 0)
        function++;
    struct cedar_call call = {
        .function = function,
        .arguments = {cedar_string(span_of_string(text))},
        .arena = converter->arena,
        .result.type = function->gives,
    };
    assert_true(function->apply(&call));
    return call.result;
}

static bool is_declared(const struct converter *converter, const cJSON *member, const char *type)
{
    if (!member->string)
        return false;
    AUTO_FREE char *declaration = string_format(" %s: %s", member->string, type);
    return strstr(converter->schema, declaration) != NULL;
}

static struct cedar_value string_of(const struct converter *converter, const cJSON *json)
{
    if (is_declared(converter, json, "ipaddr"))
        return construct(converter, "ip", json->valuestring);
    if (is_declared(converter, json, "decimal"))
        return construct(converter, "decimal", json->valuestring);
    return cedar_string(span_of_string(json->valuestring));
}

static struct cedar_value set_of(const struct converter *converter, const cJSON *json)
{
    struct cedar_value *items =
        arena_new(converter->arena, cJSON_GetArraySize(json), sizeof *items);
    size_t count = 0;
    const cJSON *item;
    cJSON_ArrayForEach (item, json)
        items[count++] = value_of(converter, item);
    return cedar_set(items, count);
}

static struct cedar_value record_of(const struct converter *converter, const cJSON *json)
{
    struct cedar_field *fields =
        arena_new(converter->arena, cJSON_GetArraySize(json), sizeof *fields);
    size_t count = 0;
    const cJSON *item;
    cJSON_ArrayForEach (item, json)
        fields[count++] =
            (struct cedar_field){span_of_string(item->string), value_of(converter, item)};
    return cedar_record(fields, count);
}

static struct cedar_value value_of(const struct converter *converter, const cJSON *json)
{
    int64_t number;
    if (json_as_integer(json, &number))
        return cedar_number(CEDAR_LONG, number);
    if (cJSON_IsBool(json))
        return cedar_bool(cJSON_IsTrue(json));
    if (cJSON_IsString(json))
        return string_of(converter, json);
    if (cJSON_IsArray(json))
        return set_of(converter, json);

    const cJSON *call = json_get(json, "__extn");
    if (call)
        return construct(converter, json_get_string(call, "fn"), json_get_string(call, "arg"));
    if (json_get(json, "__entity"))
        return value_of(converter, json_get(json, "__entity"));
    if (!json_get(json, "type") || !json_get(json, "id"))
        return record_of(converter, json);
    struct cedar_uid *uid = arena_new(converter->arena, 1, sizeof *uid);
    *uid = uid_of(json);
    return cedar_entity(uid);
}

static void put_ancestors(struct buffer *out, const cJSON *entities, struct cedar_uid uid)
{
    const cJSON *entity;
    cJSON_ArrayForEach (entity, entities) {
        struct cedar_uid candidate = uid_of(json_get(entity, "uid"));
        if (!cedar_uid_equal(&candidate, &uid))
            continue;
        const cJSON *parents = json_get(entity, "parents");
        const cJSON *parent;
        cJSON_ArrayForEach (parent, parents) {
            struct cedar_uid ancestor = uid_of(parent);
            buffer_put(out, span_of(&ancestor, sizeof ancestor));
            put_ancestors(out, entities, ancestor);
        }
    }
}

static struct cedar_store store_of(const struct converter *converter, const cJSON *json)
{
    struct cedar_entity *entities =
        arena_new(converter->arena, cJSON_GetArraySize(json), sizeof *entities);
    size_t count = 0;
    const cJSON *item;
    cJSON_ArrayForEach (item, json) {
        struct cedar_entity *entity = &entities[count++];
        entity->uid = uid_of(json_get(item, "uid"));
        entity->attributes = record_of(converter, json_get(item, "attrs")).record;
        entity->tags = record_of(converter, json_get(item, "tags")).record;
        AUTO_BUFFER struct buffer ancestors = {0};
        put_ancestors(&ancestors, json, entity->uid);
        entity->ancestors =
            (const void *)arena_copy(converter->arena, buffer_span(&ancestors)).data;
        entity->ancestor_count = ancestors.length / sizeof *entity->ancestors;
    }
    return (struct cedar_store){entities, count};
}

struct cedar_request cedar_data_request(const cJSON *request, const cJSON *entities,
                                        const char *schema, struct arena *arena)
{
    static const char *const members[] = {"principal", "action", "resource", "context"};
    struct converter converter = {schema, arena};
    struct cedar_request converted = {.store = store_of(&converter, entities), .arena = arena};
    for (size_t i = 0; i < COUNT_OF(members); i++)
        converted.variables[i] = value_of(&converter, json_get(request, members[i]));
    return converted;
}
