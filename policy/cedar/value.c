#include "policy/cedar/value.h"

#include <stdlib.h>
#include <string.h>

/* Up to this many fields, a scan is quicker than a search. */
#define SMALL_RECORD 8

#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

const char *cedar_type_name(enum cedar_type type)
{
    static const char *const names[] = {
        [CEDAR_BOOL] = "Bool",         [CEDAR_LONG] = "Long",       [CEDAR_STRING] = "String",
        [CEDAR_ENTITY] = "entity",     [CEDAR_SET] = "Set",         [CEDAR_RECORD] = "record",
        [CEDAR_IP] = "ipaddr",         [CEDAR_DECIMAL] = "decimal", [CEDAR_DATETIME] = "datetime",
        [CEDAR_DURATION] = "duration", [CEDAR_ANY] = "value",
    };
    return names[type];
}

/* Shorter first, which settles most comparisons without reading a byte. */
static int compare_spans(struct span a, struct span b)
{
    if (a.length != b.length || a.length == 0)
        return ORDER(a.length, b.length);
    return memcmp(a.data, b.data, a.length);
}

/* Names of one length mostly differ in their last byte, which spares a call. */
static bool spans_match(struct span a, struct span b)
{
    return a.length == b.length &&
           (a.length == 0 || (a.data[a.length - 1] == b.data[a.length - 1] &&
                              memcmp(a.data, b.data, a.length) == 0));
}

static int compare_uids(const struct cedar_uid *a, const struct cedar_uid *b)
{
    if (a == b)
        return 0;
    int order = compare_spans(a->id, b->id);
    return order ? order : compare_spans(a->type, b->type);
}

static int compare_sets(struct cedar_set a, struct cedar_set b)
{
    int order = ORDER(a.count, b.count);
    for (size_t i = 0; order == 0 && i < a.count; i++)
        order = cedar_compare(&a.items[i], &b.items[i]);
    return order;
}

static int compare_records(struct cedar_record a, struct cedar_record b)
{
    int order = ORDER(a.count, b.count);
    for (size_t i = 0; order == 0 && i < a.count; i++) {
        order = compare_spans(a.fields[i].name, b.fields[i].name);
        if (order == 0)
            order = cedar_compare(&a.fields[i].value, &b.fields[i].value);
    }
    return order;
}

int cedar_compare(const struct cedar_value *a, const struct cedar_value *b)
{
    if (a->type != b->type)
        return ORDER(a->type, b->type);
    switch (a->type) {
    case CEDAR_STRING:
        return compare_spans(a->string, b->string);
    case CEDAR_ENTITY:
        return compare_uids(a->entity, b->entity);
    case CEDAR_SET:
        return compare_sets(a->set, b->set);
    case CEDAR_RECORD:
        return compare_records(a->record, b->record);
    case CEDAR_IP:
        return memcmp(a->ip, b->ip, sizeof *a->ip);
    default:
        return ORDER(a->number, b->number);
    }
}

bool cedar_uid_equal(const struct cedar_uid *a, const struct cedar_uid *b)
{
    return a == b || (spans_match(a->id, b->id) && spans_match(a->type, b->type));
}

static int order_items(const void *a, const void *b)
{
    return cedar_compare(a, b);
}

static int order_fields(const void *a, const void *b)
{
    const struct cedar_field *first = a;
    const struct cedar_field *second = b;
    return compare_spans(first->name, second->name);
}

struct cedar_value cedar_set(struct cedar_value *items, size_t count)
{
    qsort(items, count, sizeof *items, order_items);
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        if (kept == 0 || cedar_compare(&items[kept - 1], &items[i]) != 0)
            items[kept++] = items[i];
    }
    return (struct cedar_value){.type = CEDAR_SET, .set = {items, kept}};
}

struct cedar_value cedar_record(struct cedar_field *fields, size_t count)
{
    qsort(fields, count, sizeof *fields, order_fields);
    return (struct cedar_value){.type = CEDAR_RECORD, .record = {fields, count}};
}

bool cedar_set_contains(struct cedar_set set, const struct cedar_value *item)
{
    return set.count && bsearch(item, set.items, set.count, sizeof *item, order_items);
}

const struct cedar_value *cedar_record_get(struct cedar_record record, struct span name)
{
    if (record.count <= SMALL_RECORD) {
        for (size_t i = 0; i < record.count; i++) {
            if (spans_match(record.fields[i].name, name))
                return &record.fields[i].value;
        }
        return NULL;
    }
    struct cedar_field wanted = {.name = name};
    const struct cedar_field *field =
        bsearch(&wanted, record.fields, record.count, sizeof wanted, order_fields);
    return field ? &field->value : NULL;
}

const struct cedar_entity *cedar_store_find(struct cedar_store store, const struct cedar_uid *uid)
{
    for (size_t i = 0; i < store.count; i++) {
        if (cedar_uid_equal(&store.entities[i].uid, uid))
            return &store.entities[i];
    }
    return NULL;
}

bool cedar_store_is_in(struct cedar_store store, const struct cedar_uid *member,
                       const struct cedar_uid *group)
{
    if (cedar_uid_equal(member, group))
        return true;
    const struct cedar_entity *entity = cedar_store_find(store, member);
    for (size_t i = 0; entity && i < entity->ancestor_count; i++) {
        if (cedar_uid_equal(&entity->ancestors[i], group))
            return true;
    }
    return false;
}
