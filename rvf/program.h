/* Adds a host program to a root, with all that it needs in order to start. Runs nothing. */
#pragma once

#include "rvf/gather.h"

/*
 * `program` is a path, or a name to seek on PATH. It goes in at its own path, as do its #! or ELF
 * interpreter, its libraries and the symlinks that lead to each. What it opens later is not found.
 */
MUST_CHECK bool program_add(struct gatherer *gatherer, const char *program, struct error *error);
