/* What a run's decisions show that it needs. Nothing in a receipt or in launch.json is believed. */
#pragma once

#include "cli/policy_draft.h"
#include "policy/policy_set.h"

struct needs {
    struct draft draft;
    struct policy_set packs;
    /* The run's folders, which need not exist here. Their rights are the ones that were needed. */
    struct grants folders;
    unsigned rights_given[GRANT_MAX_COUNT];
    bool lends_folders; /* to a host program or a peer, whose needs no receipt shows */
};

/* `needs` starts as {0}. `launch` is the run's launch.json. */
MUST_CHECK bool needs_open(struct needs *needs, const cJSON *launch, struct error *error);
void needs_release(struct needs *needs);

/* Takes a decision receipt's payload into account. */
void needs_add(struct needs *needs, const cJSON *receipt);

/* After the last one: completes the draft. */
void needs_close(struct needs *needs);

/* What the two files that work these out share. */

struct attempt {
    const cJSON *receipt;
    enum action action;
    enum reason reason;
    const char *shown; /* the resource, as the receipt has it */
};

/* Appends the bytes of a name in a receipt. False if it is absent, cut short or not UTF-8. */
MUST_CHECK bool attempt_name(const struct attempt *attempt, const char *member, struct buffer *out);

/* Notes why the attempt is left out, and returns false. */
bool needs_leave_out(struct needs *needs, const struct attempt *attempt, const char *why);

/* False if it is left out. */
bool needs_add_file(struct needs *needs, const struct attempt *attempt);
MUST_CHECK bool needs_read_folders(struct needs *needs, const cJSON *launch, struct error *error);
void needs_grant_folders(struct needs *needs);
