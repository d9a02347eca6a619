/* The capability classes that a container can declare. */
#pragma once

#include "support/json.h"

/* In the order of their names. */
enum capability_class {
    CLASS_AUDIO,
    CLASS_CLIPBOARD,
    CLASS_CLOCK,
    CLASS_DISPLAY,
    CLASS_FILESYSTEM,
    CLASS_GPU,
    CLASS_MESSAGING,
    CLASS_MCP,
    CLASS_MEMORY,
    CLASS_MODEL,
    CLASS_NETWORK,
    CLASS_STATE,
    CLASS_PROCESS,
    CLASS_RANDOMNESS,
    CLASS_SENSOR,
    CLASS_COUNT
};

/* Starts as {0}. */
struct class_set {
    bool has[CLASS_COUNT];
};

const char *class_name(enum capability_class class);

/* The error, of kind ERROR_POLICY, suggests a class. */
MUST_CHECK bool class_parse(struct span name, enum capability_class *class, struct error *error);

/* Adds the class of that name. */
MUST_CHECK bool class_set_add(struct class_set *set, struct span name, struct error *error);

/* The names, in order, with `separator` between them. */
void class_set_put(struct buffer *out, const struct class_set *set, const char *separator);

/* Adds an array of the names, in order. */
void class_set_to_json(cJSON *parent, const char *name, const struct class_set *set);
