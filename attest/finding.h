/* What a check of evidence concludes. */
#pragma once

#include "support/error.h"

/* The values are the exit codes of the verbs that verify. */
enum finding {
    FINDING_VALID = 0,
    FINDING_INVALID = 1,    /* the evidence contradicts itself, the key, or what was expected */
    FINDING_UNDECIDABLE = 2 /* it is incomplete, unreadable, or of a later version */
};

/* A check that fails reports the first by this error kind, and the second by any other. */
#define fail_invalid(error, ...) fail(error, ERROR_VERIFICATION, __VA_ARGS__)
#define fail_undecidable(error, ...) fail(error, ERROR_CONFIG, __VA_ARGS__)

static inline enum finding finding_of(bool passed, const struct error *error)
{
    if (passed)
        return FINDING_VALID;
    return error->kind == ERROR_VERIFICATION ? FINDING_INVALID : FINDING_UNDECIDABLE;
}

/* Invalid outweighs undecidable. */
static inline enum finding finding_worse(enum finding a, enum finding b)
{
    return a == FINDING_VALID || b == FINDING_INVALID ? b : a;
}

static inline const char *finding_name(enum finding finding)
{
    static const char *const names[] = {"valid", "invalid", "undecidable"};
    return names[finding];
}
