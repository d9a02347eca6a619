/*
 * A launch that begins at a snapshot. The container, the entry point and the machine's shape are
 * the snapshot's, and it needs no further key. Grants, policy and evidence are this launch's own.
 * It spends its lineage's budget.
 */
#pragma once

#include "partition/plan.h"
#include "partition/snapshot.h"

struct origin {
    const struct snapshot *snapshot;
    bool is_fork;         /* else a restore, which also gets the input that was still unread */
    const cJSON *details; /* more members for the report's and the receipt's `snapshot`, or NULL */
    /* Sealed memory that a live parent lends, which the launch takes. If {0}, files are read. */
    struct image container;
    struct image base;
    /* If not NULL, called by origin_join, when nothing else is left to refuse the launch. */
    bool (*admit)(struct origin *origin, struct error *error);
};

void origin_release(struct origin *origin);

/*
 * After options_resolve: makes `options` those of a launch from `origin`, which they borrow. An
 * option that would change what the snapshot has settled is an error.
 */
MUST_CHECK bool origin_adopt(struct origin *origin, struct run_options *options,
                             const struct settings *flags, struct error *error);

/* In place of plan_verify, plan_entry and plan_boot. */
MUST_CHECK bool origin_verify(struct plan *plan, const struct run_options *options,
                              struct error *error);
void origin_entry(struct plan *plan, const struct origin *origin);
void origin_boot(struct plan *plan, const struct run_options *options);

/* Once the gate and the loop are open: joins the lineage's budget. It accepts a boot. */
MUST_CHECK bool origin_join(struct partition *partition, struct error *error);

/* "boot", for NULL, "restore" or "fork". */
const char *origin_name(const struct origin *origin);

/* Adds `snapshot`: its digest and the details; for a report, its ancestors too. Not for NULL. */
void origin_add(cJSON *parent, const struct origin *origin, bool with_ancestors);
