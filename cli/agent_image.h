/* The container that `rvm agent` or `rvm shell` runs: made on first use, then kept at home. */
#pragma once

#include "partition/options.h"
#include "rvf/container.h"

/* Starts as {0}. */
struct agent_image {
    char *path;
    struct container agent;
    struct container base;
};

void agent_image_release(struct agent_image *image);

/*
 * Finds or makes the container of a recipe on the base that the options name, and has them accept
 * it by its identity. They then point into `image`.
 */
MUST_CHECK bool agent_image_prepare(struct agent_image *image, const char *name,
                                    struct run_options *options, struct error *error);
