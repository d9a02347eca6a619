/* The part of an audit that looks at one receipt after another. */
#pragma once

#include "attest/audit.h"
#include "attest/signed_lines.h"
#include "support/json_equal.h"

struct audit_walk {
    const char *folder;
    const struct audit_options *options;
    struct audit *audit;
    struct public_key signer; /* of the launch receipt */
    bool is_hook_log;
};

/* A signed_visitor, whose context is the walk: the receipt must follow from those before it. */
MUST_CHECK bool audit_chain_add(void *context, struct signed_line *line, struct error *error);

/* Moves `head` past one more receipt. */
void log_head_advance(struct log_head *head, struct span line, const cJSON *payload);

static inline bool audit_was_refused(const struct audit *audit)
{
    return !json_string_is(audit->launch, "decision", "allow");
}

static inline bool audit_same_member(const cJSON *a, const cJSON *b, const char *name)
{
    return json_equal(json_get(a, name), json_get(b, name));
}
