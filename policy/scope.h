/*
 * What a capability reaches: a guest folder and all beneath it, network endpoints, or the one
 * command, model, server or peer of that name.
 */
#pragma once

#include "rvf/class.h"

#define SCOPE_MAX_NAME 63

/* Letters, digits, '.', '_', '+' and '-', beginning with a letter or a digit. */
bool scope_is_name(struct span text);
MUST_CHECK bool scope_check_name(struct span text, struct error *error);

/* True if `text` is well formed as one resource of the class. */
bool scope_is_resource(enum capability_class class, struct span text);

/* True if `inner`, a resource or another scope, is well formed and lies wholly in `scope`. */
bool scope_holds(enum capability_class class, const char *scope, struct span inner);
