/*
 * The links between runs. A launch receipt names the receipts that it carries on from: the commit
 * of each state, and the snapshot that it was restored or forked from.
 */
#pragma once

#include "attest/audit.h"
#include "attest/position.h"
#include "support/name_index.h"

/* Members of launch and exit receipts. */
#define HISTORY_STATE "state"
#define HISTORY_SNAPSHOT "snapshot"

/* Events of lifecycle receipts. */
#define HISTORY_RESUMED "resumed"
#define HISTORY_STATE_COMMITTED "state_committed"
#define HISTORY_STATE_REMOVED "state_removed"

struct state_commit {
    uint64_t generation; /* 0 for what the container has sealed in */
    struct digest digest;
    struct log_position log; /* of the receipt that made it so, if there is one */
};

/* Its three members, in an object that may have others. */
void state_commit_put(cJSON *object, const struct state_commit *commit);
MUST_CHECK bool state_commit_parse(const cJSON *object, struct state_commit *commit);

/* Starts as {0}. */
struct history {
    struct history_run *runs;
    size_t count;
    struct name_index by_exit;      /* the digest of its exit receipt's payload */
    struct name_index by_partition; /* the first that was added */
    struct name_index by_commit;    /* the first that made commits on top of that one */

    /*
     * After history_check: [{folder, kind, name, from, from_folder}], where `kind` is "state",
     * "snapshot" or "hooks", `from` is a position, and `from_folder` is null if that run was not
     * added. If it was, a snapshot's link has `went_on`: whether the run was resumed after it.
     */
    cJSON *links;
    bool is_one; /* there are several runs, and links join them all */
};

#define AUTO_HISTORY AUTO(history_release)
void history_release(struct history *history);

/* A run that audit_folder found valid. `folder` is borrowed. */
void history_add(struct history *history, const char *folder, const struct audit *audit);

/*
 * True if each link to a run that was added names a receipt that is there and says the same, and no
 * writer of state went back behind a commit. Errors are as in finding.h.
 */
MUST_CHECK bool history_check(struct history *history, struct error *error);
