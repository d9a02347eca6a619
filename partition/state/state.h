/*
 * A partition's persistent state: for each such grant, a folder in memory that starts as the last
 * commit, and that the broker serves like any other.
 *
 * A commit is of the whole folder at one instant. It is made before an fsync returns, at a
 * suspension or a snapshot, when the run ends, and some time after any other change. A run that
 * fails loses what came since, as a machine does in a power cut.
 */
#pragma once

#include "broker/broker.h"
#include "partition/state/store.h"
#include "support/clock.h"

/* A change is committed once the folder has been left alone so long, or else after the second. */
#define STATE_QUIET_TIME (2 * SECOND)
#define STATE_MAX_DELAY (30 * SECOND)

struct partition;
struct plan;

struct state {
    const struct grant *grant;
    struct state_store store;
    struct buffer archive; /* from states_load to states_mount */
    char *guest_path;

    struct partition *partition;
    struct folder_keeper keeper;
    int folder;             /* the partition's to close */
    struct digest contents; /* of the archive that was last committed or loaded */
    uint64_t changed_at;    /* the first change since, or 0 */
    struct timer timer;
    bool has_complained;
};

/* Starts as {0}. */
struct states {
    struct state *items;
    size_t count;
};

void states_release(struct states *states);

/*
 * Reads and checks each state that the plan grants. Only for a launch that `will_run` is a writer's
 * lock taken.
 */
MUST_CHECK bool states_load(struct plan *plan, bool will_run, struct error *error);

/* Adds `state`: {NAME: {generation, digest, log, writable}}, unless none is granted. */
void states_describe(cJSON *parent, const struct states *states);

/* Unpacks each, and adds it to the partition's folders. */
MUST_CHECK bool states_mount(struct partition *partition, struct error *error);

/* Commits those that have changed. `cause` is a stable code for the receipts. */
MUST_CHECK bool states_commit(struct states *states, const char *cause, struct error *error);

/* The same, but a failure is only told to the operator, and tried again later. */
void states_try_commit(struct states *states, const char *cause);

/* Before the exit receipt. If the last commit fails, so does the run. */
void states_finish(struct partition *partition);
