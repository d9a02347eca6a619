/* Cedar's `like`. */
#pragma once

#include "policy/cedar/syntax.h"

/* `piece` is the first of a pattern. */
bool cedar_is_like(struct span text, const struct cedar_piece *piece);
