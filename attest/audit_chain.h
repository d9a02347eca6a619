/* The part of an audit that looks at one receipt after another. */
#pragma once

#include "attest/audit.h"
#include "attest/signed_lines.h"

struct audit_walk {
    const char *folder;
    const struct audit_options *options;
    struct audit *audit;
    struct public_key signer; /* of the launch receipt */
    bool is_hook_log;
};

/* A signed_visitor, whose context is the walk: the receipt must follow from those before it. */
MUST_CHECK bool audit_chain_add(void *context, struct signed_line *line, struct error *error);

static inline bool audit_was_refused(const struct audit *audit)
{
    return !json_string_is(audit->launch, "decision", "allow");
}
