/*
 * The one way to return an error. A function that can fail takes `struct error *` last and returns
 * false (or NULL, or -1 for a descriptor) once it has filled it in.
 *
 * The text is for a person: what failed, on what, and what to do next. It may quote hostile input,
 * so it reaches a terminal only through text_put_safe.
 */
#pragma once

#include "support/base.h"

/* The values are the exit codes of the container verbs, which are rvforge's. */
enum error_kind {
    ERROR_USAGE = 2,
    ERROR_INVALID_RVF = 3,
    ERROR_UNSIGNED = 4,
    ERROR_TARGET = 5,
    ERROR_MANIFEST = 6,
    ERROR_NETWORK = 7,
    ERROR_VERIFICATION = 9,
    ERROR_IO = 10,
    ERROR_NOT_FOUND = 11,
    ERROR_CONFIG = 12,
    ERROR_TOOLCHAIN = 13,
    ERROR_POLICY = 14,
    ERROR_KEY = 16,
    ERROR_REGISTRY = 17,
    ERROR_LINEAGE = 18,
    ERROR_INTERNAL = 20,
};

struct error {
    enum error_kind kind;
    int system_code; /* errno, or 0 where the system was not the cause */
    char text[1024];
};

void error_set(struct error *error, enum error_kind kind, const char *format, ...)
    PRINTF_LIKE(3, 4);

/* Appends ": " and errno's meaning. The kind is ERROR_NOT_FOUND for ENOENT, else ERROR_IO. */
void error_set_errno(struct error *error, const char *format, ...) PRINTF_LIKE(2, 3);

/* Puts "CONTEXT: " before an error that a callee has set. */
void error_prefix(struct error *error, const char *format, ...) PRINTF_LIKE(2, 3);

/* Puts "; NEXT STEP" after an error that a callee has set. EMFILE has its own, and gets no other.
 */
void error_advise(struct error *error, const char *format, ...) PRINTF_LIKE(2, 3);

/* The same four, as `return fail(...);`. */
#define fail(...) (error_set(__VA_ARGS__), false)
#define fail_errno(...) (error_set_errno(__VA_ARGS__), false)
#define fail_within(...) (error_prefix(__VA_ARGS__), false)
#define fail_advising(...) (error_advise(__VA_ARGS__), false)
