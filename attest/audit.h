/* Verifying a run's evidence folder, in memory that does not grow with the log. */
#pragma once

#include "attest/checkpoint.h"
#include "attest/custody.h"
#include "attest/finding.h"
#include "attest/witness.h"

struct audit_options {
    const struct key_list *keys;
    const char *checkpoint_path;     /* a copy that was kept elsewhere, or NULL */
    const char *stdout_path;         /* what the agent is said to have printed, or NULL */
    const struct checkpoint *quoted; /* a head from a report made during the run, or NULL */
    /* If not NULL, it is given each sound receipt's payload, in order. */
    void (*visit)(void *visitor, const cJSON *payload);
    void *visitor;
};

/* What was found. Starts as {0}. */
struct audit {
    uint64_t receipts; /* how many, from the first on, are sound */
    uint64_t line;     /* after a failure: the log's line at fault, from 1; else 0 */
    cJSON *launch;     /* the payloads of the launch and exit receipts, if they are sound */
    cJSON *exit;
    cJSON *claims; /* the report's, and launch.json, if they are there and sound */
    cJSON *description;
    struct custody custody; /* the sound links of the chain that the launch names */
    struct log_head head;   /* after the sound receipts */
    bool signer_revoked;    /* since the times that the receipts give */
    bool is_open;           /* nothing is wrong but that the log has not been closed */
    bool is_running;        /* and its supervisor is alive, on this host */
    cJSON *absent;          /* once valid: the receipts' `attachments` that are not in the folder */
};

#define AUTO_AUDIT AUTO(audit_release)
void audit_release(struct audit *audit);

/*
 * True if one of the keys signed every receipt, they form one chain from a launch to an exit, the
 * checkpoint covers exactly those, and the report and the attachments are the launch's. Errors are
 * as in finding.h.
 */
MUST_CHECK bool audit_folder(const char *folder, const struct audit_options *options,
                             struct audit *audit, struct error *error);
