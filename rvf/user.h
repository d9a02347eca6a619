/* Whom an agent runs as: USER or USER:GROUP, each a name or an id. Only the guest resolves one. */
#pragma once

#include "support/error.h"

/* One more is (uid_t)-1, which setresuid takes for "unchanged", and so for root. */
#define USER_MAX_ID (UINT32_MAX - 1)

MUST_CHECK bool user_check(const char *user, struct error *error);

/* True for NULL, and for each spelling of root in root's group. */
bool user_is_root(const char *user);
