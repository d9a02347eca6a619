/* A jailed program's private folder, in rvm's state, where no grant reaches. */
#pragma once

#include "support/error.h"

#define SCRATCH_HOME "home"
#define SCRATCH_TMP "tmp"

/* A new one, which holds those two. Sets `path` to its absolute path, for the caller to free. */
int scratch_make(char **path, struct error *error);

/* Removes it with all that it holds, however deep. Nothing else may still be changing it. */
void scratch_remove(int scratch);
