/*
 * Holds runs' evidence against their host's log: is each run in it as it is here, and has the log
 * runs that are not here? Memory grows with the runs that are given or missing, not with the log.
 */
#pragma once

#include "attest/audit.h"
#include "attest/checkpoint.h"

/* The caller fills in the first members of a zeroed one, and hands over `cosigners`. */
struct inquiry {
    const char *path; /* the log's folder, or a file from 'rvm log prove' */
    const struct key_list *keys;
    const char *kept_path; /* a checkpoint of that log which was kept elsewhere, or NULL */
    /* Each party's keys. Each party must have cosigned that one, or else the log's own. */
    struct key_list *cosigners;
    size_t cosigner_count;
    /* `folder` is NULL where the fault is the log's own, or a run that no folder holds. */
    void (*report)(struct inquiry *inquiry, const char *folder, const struct error *problem);
    void (*missing)(struct inquiry *inquiry, const cJSON *first_entry);

    struct inquiry_run *runs;
    size_t run_count;

    /* After inquiry_run, as far as they are known. */
    char *origin;
    struct checkpoint head;
    uint64_t cosigned_size;
    bool whole; /* every entry was read; a proof shows only one */
};

#define AUTO_INQUIRY AUTO(inquiry_release)
void inquiry_release(struct inquiry *inquiry);

/* Borrows `folder`. An audit that found no sound launch receipt adds nothing. */
void inquiry_add(struct inquiry *inquiry, const char *folder, const struct audit *audit);

/* Reports each problem, and returns the worst finding. */
enum finding inquiry_run(struct inquiry *inquiry);
