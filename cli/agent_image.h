/* The container that `rvm agent` or `rvm shell` runs: made on first use, then kept at home. */
#pragma once

#include "partition/options.h"

/*
 * Finds or makes the container of a recipe on the base that the options name, and has them accept
 * it by its identity. Returns its path, for the caller to free.
 */
char *agent_image_prepare(const char *name, struct run_options *options, struct error *error);
