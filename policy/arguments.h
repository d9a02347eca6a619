/*
 * A tool's arguments as policy sees them: docs/reference/mcp.md gives the rules. `arguments` is a
 * JSON object, or NULL for an empty one. Results borrow from it and from the arena.
 */
#pragma once

#include "policy/cedar/arena.h"
#include "policy/cedar/value.h"
#include "support/json.h"

#define ARGUMENTS_MAX_VALUES 16384
#define ARGUMENTS_MAX_PLACE 1024 /* the length of a tag's name, without its facet */
#define ARGUMENTS_FACETS "#type, #length, #prefix, #suffix or #lines"

/*
 * True if they are within the limits, and no object has two names that differ only in case: some
 * servers' parsers take those for one, and might read the value that policy did not.
 */
bool arguments_can_be_judged(const cJSON *arguments);

/* These three are for arguments that can be judged. */
struct span arguments_text(const cJSON *arguments, struct arena *arena);
struct cedar_value arguments_names(const cJSON *arguments, struct arena *arena);
struct cedar_record arguments_tags(const cJSON *arguments, struct arena *arena);

/* False if no arguments give a tag of this name, as for a misspelt facet. */
bool arguments_can_have_tag(struct span name);
