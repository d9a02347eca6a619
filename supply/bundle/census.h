/* Everything that is in a folder. The folder may come from anyone, so no symlink is followed. */
#pragma once

#include "support/json.h"

/*
 * Adds {path, sha256, size} to the array `files` for each regular file beneath `folder`, in order,
 * and {path} alone for each empty folder and for anything else. What `known` has under a path, if
 * that is not NULL, is taken as it is.
 */
MUST_CHECK bool census_take(const char *folder, const cJSON *known, cJSON *files,
                            struct error *error);

/* The entry with this path, or NULL. */
const cJSON *census_find(const cJSON *files, const char *path);
