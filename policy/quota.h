/* Limits on how much a partition does, and how much of each it has used. */
#pragma once

#include "support/buffer.h"
#include "support/error.h"

#define QUOTA_UNLIMITED UINT64_MAX

enum quota {
    QUOTA_ACTIONS,
    QUOTA_READ_BYTES,
    QUOTA_WRITE_BYTES,
    QUOTA_NET_BYTES,
    QUOTA_CONNECTIONS,
    QUOTA_TOKENS,
    /* Overdrawing one of these ends the run. */
    QUOTA_REFUSALS,
    QUOTA_CPU_SECONDS,
    QUOTA_EVIDENCE_BYTES,
    QUOTA_COUNT
};

#define QUOTA_BIT(quota) (1U << (quota))

enum quota_period {
    PERIOD_RUN,
    PERIOD_SECOND,
    PERIOD_HOUR,
    PERIOD_COUNT
};

/* A period begins at the first use after the last one ended. */
struct quota_use {
    uint64_t used;
    uint64_t period_end;
};

struct quota_uses {
    struct quota_use of[QUOTA_COUNT][PERIOD_COUNT];
};

/* What several partitions have used together: see lineage.h. */
struct quota_pool {
    struct quota_uses uses;
    void (*hold)(
        struct quota_pool *pool); /* makes `uses` current, and this partition's to change */
    void (*store)(struct quota_pool *pool);
};

struct quotas {
    uint64_t limits[QUOTA_COUNT][PERIOD_COUNT];
    bool chosen[QUOTA_COUNT]; /* by the operator, in place of the default */
    struct quota_uses uses;
    struct quota_pool *pool; /* if not NULL, its uses count instead */
};

struct quotas quotas_default(void);

/* Sets `NAME=N[/s|/h]`. The first for a name replaces its default; each period may have a limit. */
MUST_CHECK bool quotas_set(struct quotas *quotas, const char *text, struct error *error);

/* As --quota takes it. */
const char *quota_name(enum quota quota);

/* Appends every limit as quotas_set takes it, with spaces between: for measuring and showing. */
void quotas_put(struct buffer *out, const struct quotas *quotas);

/* Takes an ancestor's limits, as quotas_put wrote them, for each quota that was not chosen. */
MUST_CHECK bool quotas_inherit(struct quotas *quotas, struct span limits, struct error *error);

/* How much may still be used at `now`, which is by clock_monotonic. */
uint64_t quotas_room(const struct quotas *quotas, enum quota quota, uint64_t now);
bool quotas_are_half_used(const struct quotas *quotas, enum quota quota, uint64_t now);

/* When there is room again, if only the limit for this second is used up; otherwise 0. */
uint64_t quotas_refill_time(const struct quotas *quotas, enum quota quota, uint64_t now);

/* Ends each period no later than its length from `now`. True if one would have gone on longer. */
bool quota_uses_cap_periods(struct quota_uses *uses, uint64_t now);

void quotas_consume(struct quotas *quotas, enum quota quota, uint64_t amount, uint64_t now);
