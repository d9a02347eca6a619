/* PUBLISHER/NAME@VERSION. A name is only ever compared: none becomes a path or a URL. */
#pragma once

#include "support/error.h"

/* Starts as {0}. */
struct reference {
    char *name;    /* PUBLISHER/NAME */
    char *version; /* NULL for the latest */
};

#define AUTO_REFERENCE AUTO(reference_release)
void reference_release(struct reference *reference);

MUST_CHECK bool reference_parse(struct reference *reference, const char *text, struct error *error);

/* That reference_parse would give them back, and that a terminal shows them as they are. */
MUST_CHECK bool name_check(const char *name, const char *version, struct error *error);

/*
 * Negative, zero or positive. Semantic versions have their precedence, and in any others a run of
 * digits compares as a number.
 */
int version_compare(const char *a, const char *b);
