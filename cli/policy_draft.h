/* A suggestion while it is gathered: grants, permits and remarks, each kept once and in order. */
#pragma once

#include "policy/action.h"
#include "support/json.h"

/* Starts as {0}. Owns its strings, which are sorted. */
struct draft_lines {
    char **items;
    size_t count;
};

/* Starts as {0}. */
struct draft {
    struct draft_lines grants; /* as --grant takes them */
    struct draft_lines permits;
    struct draft_lines notes;
    size_t permit_bytes;
    bool has_more_notes;
    bool is_too_large; /* for a policy file; permits are no longer kept */
};

void draft_release(struct draft *draft);

void draft_grant(struct draft *draft, const char *grant);

/*
 * Permits `action` where the resource's `attribute` is `value`, which is UTF-8, and the Cedar
 * expression `also`, unless it is empty, holds too. With DRAFT_BENEATH for an attribute, `value` is
 * a folder, and all that it holds is meant.
 */
#define DRAFT_BENEATH "*"
void draft_permit(struct draft *draft, enum action action, const char *attribute, struct span value,
                  const char *also);

/* For the person who reviews it. The text may quote anything. */
void draft_note(struct draft *draft, const char *format, ...) PRINTF_LIKE(2, 3);

/* The grants as a shell's words. */
void draft_put_options(struct buffer *out, const struct draft *draft);
/* A whole Cedar file, with `heading`, the grants and the notes in its opening comment. */
void draft_put_policy(struct buffer *out, const struct draft *draft, const char *heading);
