/*
 * The entries that wait to join the host's log. A run adds one with a single write, and waits for
 * no other run, no signature and no disk. Publishing takes the whole file away.
 */
#pragma once

#include "support/json.h"

MUST_CHECK bool journal_add(const cJSON *entry, struct error *error);

/*
 * Renames the journal to `path`, and returns once nobody is writing to it and it is on the disk.
 * It is no error if there is none. A `path` that an interrupted caller left is taken as it is.
 */
MUST_CHECK bool journal_take(const char *path, struct error *error);

/* True if this user may not write to the state folder at all, so that the log cannot grow. */
bool journal_is_read_only(void);
