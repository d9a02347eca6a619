/* The recipes of images/, which are built into rvm. Each is a script that makes a root layer. */
#pragma once

#include "rvf/writer.h"

enum recipe_kind {
    RECIPE_BASE,
    RECIPE_AGENT,
};

bool recipe_exists(enum recipe_kind kind, const char *name);

/* If there is no such recipe, the error lists those that there are. */
MUST_CHECK bool recipe_check(enum recipe_kind kind, const char *name, struct error *error);

/* Adds the text of the recipe, and of the script that runs it. */
void recipe_hash(enum recipe_kind kind, const char *name, struct hasher *hasher);

/*
 * Makes `folder`, where containers of one kind are kept, and waits until no other build uses it.
 * Closing the result frees it.
 */
MUST_CHECK int recipe_lock(const char *folder, struct error *error);

/*
 * Runs the recipe of the manifest's name beneath a locked `folder`, and packs what it made. The
 * container is unsigned and dateless, so the same packages give the same identity on any host.
 */
MUST_CHECK bool recipe_pack(enum recipe_kind kind, const char *folder, struct manifest *manifest,
                            struct writer *writer, cJSON *warnings, struct error *error);
