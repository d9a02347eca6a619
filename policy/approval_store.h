/*
 * The folder `approvals` in rvm's state, through which supervisors and the operator meet:
 *
 *   CODE.request    what was refused for want of an approval, for the operator to read
 *   CODE.approval   the operator's answer
 *   ID.spent        made once, by whoever uses that approval, so that no copy of it works again
 */
#pragma once

#include "policy/approval.h"

/* `notice` says who asks and why. It gains "code", "asked_at" and "request". */
MUST_CHECK bool approval_store_post(const struct approval_request *request, cJSON *notice,
                                    struct error *error);
bool approval_store_is_posted(const struct approval_code *code);
void approval_store_withdraw(const struct approval_code *code);

/* The notice of that code, once it is known to be as it was posted; `request` gets its request. */
cJSON *approval_store_read(const struct signing_key *key, const struct approval_code *code,
                           struct buffer *request, struct error *error);

/* An array of every sound notice, oldest first. */
cJSON *approval_store_list(const struct signing_key *key, struct error *error);

MUST_CHECK bool approval_store_give(const struct approval_code *code,
                                    const struct approval *approval, struct error *error);

/* The unspent approval under that code, if there is one. Only the gate says whether it holds. */
bool approval_store_find(const struct approval_code *code, struct approval *approval);

/* Of all who try with one approval, one succeeds. The others' error has the code EEXIST. */
MUST_CHECK bool approval_store_spend(const struct approval_code *code,
                                     const struct approval *approval, struct error *error);

/* Removes the files that are too old to matter. */
void approval_store_prune(void);
