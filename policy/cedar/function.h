/* Every function and method that a Cedar expression can call. */
#pragma once

#include "policy/cedar/arena.h"
#include "policy/cedar/value.h"

#define CEDAR_MAX_ARGUMENTS 2

/* A method's receiver is its first argument. */
struct cedar_call {
    const struct cedar_function *function;
    struct cedar_value arguments[CEDAR_MAX_ARGUMENTS];
    struct cedar_store store;
    struct arena *arena;
    struct cedar_value result;
};

struct cedar_function {
    const char *name;
    bool is_method;
    uint8_t arity;
    enum cedar_type takes[CEDAR_MAX_ARGUMENTS];
    enum cedar_type gives;
    /* The arguments have the types above, and so has the result. False is an error. */
    bool (*apply)(struct cedar_call *call);
    int64_t constant; /* for an `apply` that several functions share */
};

/* Ends with one that has no name. */
extern const struct cedar_function cedar_functions[];
