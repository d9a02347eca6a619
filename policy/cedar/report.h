/* The first fault found in a Cedar source. Later ones would mostly be its echoes. */
#pragma once

#include "policy/cedar/syntax.h"

struct cedar_report {
    const struct cedar_source *source;
    struct error *error;
    bool failed;
};

/* Sets the error to "ORIGIN:LINE:COLUMN: ...", unless one is set already. */
void cedar_report(struct cedar_report *report, uint32_t offset, const char *format, ...)
    PRINTF_LIKE(3, 4);

/* The arguments for a "%.*s" that quotes the source, cut so that the advice after it survives. */
#define CEDAR_QUOTE(span) (int)size_min((span).length, 100), (const char *)(span).data
