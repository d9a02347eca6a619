/* All the Cedar that governs one partition: the packs, the operator's and the publisher's. */
#pragma once

#include "policy/cedar/syntax.h"
#include "policy/pack.h"
#include "policy/request.h"

#define POLICY_MAX_FILE_SIZE MIB
#define POLICY_MAX_FILES 32

enum policy_author {
    POLICY_PACK,
    POLICY_OPERATOR,
    POLICY_PUBLISHER,
};

struct policy_rule {
    const struct cedar_policy *cedar;
    const char *id; /* its @id, or FILE:LINE */
    bool needs_approval;
    unsigned actions; /* a bit for each action that it may apply to */
};

struct policy_file {
    enum policy_author author;
    /*
     * Its name in the digest and in the evidence's policy/ folder, whatever it was called before:
     * pack-NAME.cedar, policy.cedar (then policy-2.cedar, ...) or publisher.cedar.
     */
    const char *name;
    const char *origin; /* what errors call it */
    struct span stored; /* the bytes as they were saved */
    const struct policy_rule *rules;
    size_t rule_count;
};

/* Starts as {0}, which permits everything. */
struct policy_set {
    struct policy_file files[POLICY_MAX_FILES]; /* sorted by name */
    size_t count;
    struct arena arena;
};

#define AUTO_POLICY_SET AUTO(policy_set_release)
void policy_set_release(struct policy_set *set);

/* Adds every shipped pack but those named in `disabled`. An unknown name is an error. */
MUST_CHECK bool policy_set_add_packs(struct policy_set *set, const char *const *disabled,
                                     size_t disabled_count, struct error *error);

/*
 * Copies, parses and checks a policy of the operator's (there may be several, which act as one) or
 * the publisher's. An error is of kind ERROR_POLICY, and begins with `origin`:LINE:COLUMN.
 */
MUST_CHECK bool policy_set_add(struct policy_set *set, enum policy_author author,
                               const char *origin, struct span stored, struct error *error);
/*
 * The same for a copy of another set's file, a pack too. It borrows the `name` that it had there.
 */
MUST_CHECK bool policy_set_add_named(struct policy_set *set, enum policy_author author,
                                     const char *name, const char *origin, struct span stored,
                                     struct error *error);
MUST_CHECK bool policy_set_add_file(struct policy_set *set, enum policy_author author,
                                    const char *path, struct error *error);

/* A receipt's `policy_digest`: acta-policy-digest-v1 over each file's name and stored bytes. */
struct digest policy_set_digest(const struct policy_set *set);

/* By the very pointer that the gate gave, since two rules may have one id. NULL for NULL. */
const struct policy_rule *policy_set_find_rule(const struct policy_set *set, const char *rule);

/* What the @approval of that very rule says; empty if nothing. */
struct span policy_set_approval_note(const struct policy_set *set, const char *rule);

struct policy_answer {
    enum reason reason; /* REASON_APPROVAL_REQUIRED if a permit that holds asks for it */
    const char *rule;   /* the id of the rule that decided, if one did */
};

/* The policy check, for a request that has passed the capability check. */
struct policy_answer policy_set_judge(const struct policy_set *set, const struct agent *agent,
                                      const struct request *request);
