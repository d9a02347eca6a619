/*
 * One run of an agent under `rvm test`: a real `rvm run`, with a state folder of its own, whose
 * grants lead only to scratch folders and to the fixture's service.
 */
#pragma once

#include "rvf/gather.h"
#include "supply/vet/service.h"
#include "supply/vet/vetting.h"

/* Starts as TRIAL_EMPTY. */
struct trial {
    /* Given. */
    const char *label; /* for messages: "on its first run" */
    uint64_t memory;
    uint64_t timeout;

    char *folder;
    struct vet_service service;
    struct gatherer before; /* the scratch folders, each at its place in the guest */
    struct gatherer after;

    cJSON *result;           /* of `rvm run --json` */
    struct buffer complaint; /* what rvm itself said */
    cJSON *receipts;         /* an array of their payloads */
    const cJSON *exit;       /* the last of them, if the log was closed */
    struct buffer log_fault; /* empty if `rvm witness verify` accepts the log */
};

#define TRIAL_EMPTY            \
    {                          \
        .service.listener = -1 \
    }
#define AUTO_TRIAL AUTO(trial_release)
void trial_release(struct trial *trial);

/*
 * `scratch` is a private folder that all trials share, one after another. A launch that is refused
 * is a result, not a failure.
 */
MUST_CHECK bool trial_run(struct trial *trial, const struct vetting *vetting, const char *scratch,
                          struct error *error);

/*
 * From now on, a signal that would end this process ends the trial that runs, and fails it and any
 * later one. Once all is cleared away, trial_heed_signals lets it take its course.
 */
void trial_defer_signals(void);
void trial_heed_signals(void);

/* Fails `check` for each effect that has no receipt, and each receipt whose effect was not seen. */
void trial_reconcile(const struct trial *trial, struct probe *check);

/* Of a scratch file's content, or of all that is beneath a folder. */
struct digest trial_digest(const struct tree_node *node);
