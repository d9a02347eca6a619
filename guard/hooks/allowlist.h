/* The lasting exceptions to what hooks refuse: allowlist.json in the state folder. */
#pragma once

#include "guard/hooks/self.h"

/* Starts as {0}. */
struct allowlist {
    cJSON *file;
    struct self self;
    bool covers_all; /* for asking what would be refused in spite of any exception */

    /* Of the call that it was last applied to. */
    const struct guard_call *call;
    cJSON *excused; /* an array of the rules that it has set aside, or NULL */
};

#define AUTO_ALLOWLIST AUTO(allowlist_release)
void allowlist_release(struct allowlist *list);

MUST_CHECK bool allowlist_load(struct allowlist *list, struct error *error);

/* An array of {id, added_at, rule or command, folder?, path?, expires_at?, reason?}. */
cJSON *allowlist_entries(const struct allowlist *list);
bool allowlist_has_expired(const cJSON *entry);

/* An entry in one line, which the caller frees. */
char *allowlist_describe(const cJSON *entry);

/* Makes the list the call's `excuses`, and the rules of self.h what `objects` to it. */
void allowlist_apply(struct allowlist *list, struct guard_call *call);

/* True if no exception or approval could let the call pass. `answer` then says why. */
bool allowlist_is_in_vain(const struct guard *guard, struct guard_call call,
                          struct guard_answer *answer);

/* Gives `entry` its id and date, and keeps a copy, in place of one that covers the same. */
MUST_CHECK bool allowlist_add(cJSON *entry, struct error *error);

/* Removes the entries that have this id, rule or command, and moves them to `removed`. */
MUST_CHECK bool allowlist_remove(const char *name, cJSON *removed, struct error *error);
