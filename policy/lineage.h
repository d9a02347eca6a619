/*
 * A lineage is a partition and all that is forked or restored from it. They spend one budget, which
 * the ledger holds from the first snapshot on. A partition of which none is taken has no lineage.
 *
 * A member takes the budget's lock when the gate first looks at a quota, and keeps it until its
 * loop next fires timers, so no two members spend the same unit. What is consumed is written before
 * its effect, so it survives any process's death, and is synced within 50 ms.
 */
#pragma once

#include "attest/witness.h"
#include "policy/quota.h"
#include "support/loop.h"

/* Starts as {0}, and must not move. */
struct lineage {
    struct partition_id id; /* of its first partition; empty until it is founded or joined */
    struct quota_pool pool;
    char *path;
    int fd;
    struct syncer *syncer;
    struct loop *loop;
    struct timer unlock;
    bool locked;
    bool failed; /* then every quota counts as used up */
    void (*on_failure)(struct lineage *lineage, const struct error *error); /* may be NULL */
};

/* Before its loop is closed. */
void lineage_release(struct lineage *lineage);

/* Between decisions, before what may take long: the other members wait while it has the lock. */
void lineage_let_go(struct lineage *lineage);

/*
 * Call it for each snapshot. The first time, it enters what `quotas` have used so far under `id`,
 * and makes them spend from there. It returns once the budget is on the disk.
 */
MUST_CHECK bool lineage_found(struct lineage *lineage, const struct partition_id *id,
                              struct quotas *quotas, struct loop *loop, struct error *error);

/* Makes a descendant's `quotas` spend the budget of the lineage `id`. They keep their limits. */
MUST_CHECK bool lineage_join(struct lineage *lineage, const struct partition_id *id,
                             struct quotas *quotas, struct loop *loop, struct error *error);
