/* Letting a refused call pass once, through the approvals that partitions use too. */
#pragma once

#include "guard/hooks/tool_call.h"
#include "policy/approval.h"

/* True if a person approved exactly this call, in this folder. That approval is now spent. */
bool once_redeem(const struct tool_call *call, const struct signing_key *key,
                 struct approval *approval);

/* Leaves the call where 'rvm allow-once' finds it under `code`. */
MUST_CHECK bool once_offer(const struct tool_call *call, const struct guard_answer *refusal,
                           const struct signing_key *key, struct approval_code *code,
                           struct error *error);

/* Whether an approval's notice is of a hook's call. */
static inline bool once_is_from_hook(const cJSON *notice)
{
    return json_get(json_get(notice, "request"), "hook") != NULL;
}
