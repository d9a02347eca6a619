/* What differs between two agents, besides their permissions. Each result is the caller's. */
#pragma once

#include "rvf/container.h"

/* Each is an array of {change: added, removed or changed; name; and perhaps old and new}. */

/*
 * The lines of the publisher's policy that only one of them has, or has in that place. NULL if a
 * policy is too long to be run.
 */
cJSON *changes_of_policy(const struct container *old, const struct container *new,
                         struct error *error);

/* The entry point, and all else that says how it starts. */
cJSON *changes_of_entry(const struct container *old, const struct container *new);

/* The base, the kernel and the first state, by their digests. */
cJSON *changes_of_base(const struct container *old, const struct container *new);

/* Their own files, without a base's. NULL for a root layer that is malformed. */
cJSON *changes_of_files(const struct container *old, const struct container *new,
                        struct error *error);
