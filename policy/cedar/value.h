/* Cedar's values and entities. They are immutable, and borrow all that they point to. */
#pragma once

#include "support/buffer.h"

enum cedar_type {
    CEDAR_BOOL,
    CEDAR_LONG,
    CEDAR_STRING,
    CEDAR_ENTITY,
    CEDAR_SET,
    CEDAR_RECORD,
    CEDAR_IP,
    CEDAR_DECIMAL,
    CEDAR_DATETIME,
    CEDAR_DURATION,
    CEDAR_ANY, /* in a function's signature only */
};

/* As a schema spells it. */
const char *cedar_type_name(enum cedar_type type);

/* True for the types that < and > compare. */
static inline bool cedar_type_is_ordered(enum cedar_type type)
{
    return type == CEDAR_LONG || type == CEDAR_DATETIME || type == CEDAR_DURATION;
}

struct cedar_uid {
    struct span type;
    struct span id;
};

struct cedar_ip {
    uint8_t bits;   /* 32 or 128 */
    uint8_t prefix; /* `bits` for a single address */
    uint8_t address[16];
};

/* Sorted by cedar_compare, without repeats. */
struct cedar_set {
    const struct cedar_value *items;
    size_t count;
};

/* Sorted by name, without repeats. */
struct cedar_record {
    const struct cedar_field *fields;
    size_t count;
};

struct cedar_value {
    enum cedar_type type;
    union {
        /* A bool is 0 or 1, a decimal counts ten-thousandths, and times count milliseconds. */
        int64_t number;
        struct span string; /* any bytes */
        const struct cedar_uid *entity;
        struct cedar_set set;
        struct cedar_record record;
        const struct cedar_ip *ip;
    };
};

struct cedar_field {
    struct span name;
    struct cedar_value value;
};

static inline struct cedar_value cedar_number(enum cedar_type type, int64_t number)
{
    return (struct cedar_value){.type = type, .number = number};
}

static inline struct cedar_value cedar_bool(bool truth)
{
    return cedar_number(CEDAR_BOOL, truth);
}

static inline struct cedar_value cedar_string(struct span string)
{
    return (struct cedar_value){.type = CEDAR_STRING, .string = string};
}

static inline struct cedar_value cedar_entity(const struct cedar_uid *uid)
{
    return (struct cedar_value){.type = CEDAR_ENTITY, .entity = uid};
}

/* These sort the array in place, and borrow it. */
struct cedar_value cedar_set(struct cedar_value *items, size_t count);
struct cedar_value cedar_record(struct cedar_field *fields, size_t count);

/* A total order over all values, in which zero is Cedar's `==`. */
int cedar_compare(const struct cedar_value *a, const struct cedar_value *b);
bool cedar_uid_equal(const struct cedar_uid *a, const struct cedar_uid *b);

bool cedar_set_contains(struct cedar_set set, const struct cedar_value *item);
/* NULL if absent. */
const struct cedar_value *cedar_record_get(struct cedar_record record, struct span name);

struct cedar_entity {
    struct cedar_uid uid;
    struct cedar_record attributes;
    struct cedar_record tags;
    const struct cedar_uid *ancestors; /* its parents, their parents, and so on */
    size_t ancestor_count;
};

struct cedar_store {
    const struct cedar_entity *entities;
    size_t count;
};

/* NULL if absent: such an entity has no attributes, tags or ancestors. */
const struct cedar_entity *cedar_store_find(struct cedar_store store, const struct cedar_uid *uid);

/* Cedar's `member in group`. */
bool cedar_store_is_in(struct cedar_store store, const struct cedar_uid *member,
                       const struct cedar_uid *group);
