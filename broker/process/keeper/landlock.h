/* Which files a jailed program may open, and how. */
#pragma once

#include "broker/process/order.h"

/* The first versions of Landlock that cover each. Before them, the seccomp filter has to. */
#define LANDLOCK_ABI_TRUNCATE 3
#define LANDLOCK_ABI_SIGNALS 6

/* Returns a ruleset of the system's folders and the order's reach, less its hidden paths. */
int landlock_build(const struct keeper_order *order, struct error *error);

/* Binds the caller and all its descendants. Adds the caller's own folder in /proc. */
MUST_CHECK bool landlock_enter(int ruleset, struct error *error);
