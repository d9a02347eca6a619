/* Paths as the gate judges them: any bytes, compared without touching a filesystem. */
#pragma once

#include "support/buffer.h"

/* Absolute, with no NUL, no empty, "." or ".." component, and no final slash unless it is "/". */
bool path_is_normal(struct span path);

/* True if `path` is `folder` or lies beneath it. Both are normal. */
bool path_is_within(struct span path, struct span folder);

/* The last component, and all before its slash. The parent of "/a" is empty. */
struct span path_name(struct span path);
struct span path_parent(struct span path);

/*
 * Appends `path` so that the spellings which some filesystem takes for one ASCII name come out the
 * same: in lower case, with no invisible characters, and no dots or spaces at a component's end.
 */
void path_put_folded(struct buffer *out, struct span path);
