/*
 * The witness log: a run's evidence folder and the signed, chained receipts in it.
 *
 *   a run      witness_open, witness_launch, decisions and outcomes, witness_exit
 *   a refusal  witness_open, witness_refuse
 *
 * A call that returns true has handed its whole receipt to the kernel, so the receipt survives the
 * death of any process: act only afterwards. Once a write or a sync has failed, every later call
 * fails with that error. A witness belongs to one thread.
 */
#pragma once

#include "attest/folder.h"
#include "attest/log_head.h"
#include "attest/report.h"

struct partition_id {
    char text[2 * 16 + 1];
};

/* 128 random bits, in hex. */
struct partition_id witness_new_partition_id(void);

enum witness_sync {
    WITNESS_SYNC_GROUP, /* a sync starts within 50 ms of a receipt, on a thread of the log's own */
    WITNESS_SYNC_EVERY  /* each receipt is on the disk when its call returns */
};

/* What every receipt repeats. Everything is copied but the key, which must outlive the witness. */
struct witness_options {
    const char *folder; /* new or empty; made with its parents */
    const struct signing_key *key;
    const char *partition; /* from witness_new_partition_id */
    const char *backend;   /* "kvm", "qemu-kvm", "qemu-tcg" or "none" */
    enum witness_sync sync;
};

struct witness;

struct witness *witness_open(const struct witness_options *options, struct error *error);

/* From now on its launch and its closing checkpoint enter this host's log: see host_log/. */
void witness_join_host_log(struct witness *witness);

/* For recover.c alone, which has checked the log up to `head`, and the launch receipt's payload. */
struct witness *witness_reopen(const char *folder, const struct signing_key *key,
                               const cJSON *launch, const struct log_head *head,
                               struct error *error);

/* A log that was not ended is synced and left open-ended: it verifies as undecidable. */
#define AUTO_WITNESS AUTO(witness_release)
void witness_release(struct witness **address);

const char *witness_partition(const struct witness *witness);

/* The folder, open for as long as the witness is. */
int witness_folder(const struct witness *witness);

/*
 * Stores "launch.json" or a "policy/NAME" beside the log, without syncing it. The launch receipt,
 * which is yet to be written, will give its digest.
 */
MUST_CHECK bool witness_attach(struct witness *witness, const char *name, struct span bytes,
                               struct error *error);

/*
 * Signs and stores the report, then writes the launch receipt that names it. `details` is an object
 * of further members for the receipt, or NULL; it is copied, here and below.
 */
MUST_CHECK bool witness_launch(struct witness *witness, const struct launch_claims *claims,
                               const cJSON *details, struct error *error);

/* Either the operator's challenge, or with no nonce, data of the agent's. */
struct later_report {
    const char *nonce;
    struct span agent_data;
};

/* Appends a fresh report on a launched partition: its launch's claims, and its log's head. */
MUST_CHECK bool witness_report(const struct witness *witness, const struct later_report *report,
                               struct buffer *out, struct error *error);

struct refusal {
    const struct digest *artifact; /* NULL if the launch was refused before it was known */
    const struct digest *policy;   /* the same */
    const char *reason;            /* a stable code */
    const char *message;           /* for a person */
};

/*
 * The whole log of a refused launch: a launch receipt with the decision "deny", an exit receipt
 * with the status "refused", and the checkpoint. There is no report.
 */
MUST_CHECK bool witness_refuse(struct witness *witness, const struct refusal *refusal,
                               struct error *error);

struct decision_receipt {
    const char *tool_name; /* the action, such as "fs.read" */
    struct span resource;  /* any bytes; see witness_add_name */
    const char *decision;  /* "allow", "deny", "rate_limit" or "require_approval" */
    const char *check;     /* the check that refused, or NULL to leave it out */
    const char *reason;    /* a stable code, or NULL to leave it out */
    const cJSON *details;
};

/* The receipt's own members, without those that all share. The caller releases it. */
cJSON *witness_describe_decision(const struct decision_receipt *decision);

/* `seq` receives the receipt's number, and may be NULL. */
MUST_CHECK bool witness_decision(struct witness *witness, const struct decision_receipt *decision,
                                 uint64_t *seq, struct error *error);

/* What came of an allowed action. `details` holds its byte counts and digests. */
MUST_CHECK bool witness_outcome(struct witness *witness, uint64_t decision_seq,
                                const cJSON *details, struct error *error);

/* A change in what the partition is or has, which no gate decides. `event` is a stable code. */
MUST_CHECK bool witness_lifecycle(struct witness *witness, const char *event, const cJSON *details,
                                  struct error *error);

/*
 * The status of a log that was closed after its supervisor's death. Its streams' digests are null.
 */
#define WITNESS_INTERRUPTED "interrupted"
/* The exit code of such a run, and of a refused one. */
#define WITNESS_EXIT_FAILED 125

struct witness_file {
    const char *name;
    struct span bytes;
};

/*
 * Writes the lifecycle receipt from which on receipts carry `digest`, then stores the policy's
 * files, which it names.
 */
MUST_CHECK bool witness_replace_policy(struct witness *witness, const struct digest *digest,
                                       const struct witness_file *files, size_t count,
                                       struct error *error);

struct exit_receipt {
    const char *status; /* "exited", "signalled", "timeout", "oom", "quota" or "failed" */
    int exit_code;
    struct digest stdin_sha256;
    struct digest stdout_sha256;
    struct digest stderr_sha256;
    const cJSON *details;
};

/* Writes the exit receipt and the checkpoint, and waits until the evidence is on the disk. */
MUST_CHECK bool witness_exit(struct witness *witness, const struct exit_receipt *exit,
                             struct error *error);

/* Only the checkpoint, for a reopened log that has its exit receipt. */
MUST_CHECK bool witness_seal(struct witness *witness, struct error *error);

/* The log's size so far, in bytes. */
uint64_t witness_size(const struct witness *witness);

/* Waits until every receipt so far is on the disk: for an effect that leaves the host. */
MUST_CHECK bool witness_sync(struct witness *witness, struct error *error);

/*
 * Adds a name from a guest to a receipt's members, escaped as by json_add_bytes. One of more than
 * WITNESS_MAX_NAME bytes is cut there, and NAME_sha256 gives the digest of the whole. A receipt has
 * room for two such names, however hostile; one that is too long for a line is an error.
 */
#define WITNESS_MAX_NAME 4096
void witness_add_name(cJSON *members, const char *name, struct span value);

/*
 * Adds {"salt": HEX, "sha256": HEX} for a body or an argument: the digest of a fresh salt and then
 * the value. Whoever holds the value can check it, and equal values do not show as equal.
 */
void witness_add_salted(cJSON *members, const char *name, struct span value);

/* The same for a value that passes in pieces: start, then add each to `hasher`. */
#define WITNESS_SALT_SIZE 16
struct salted_hasher {
    uint8_t salt[WITNESS_SALT_SIZE];
    struct hasher hasher;
};
void witness_salted_start(struct salted_hasher *salted);
void witness_add_salted_stream(cJSON *members, const char *name,
                               const struct salted_hasher *salted);

/* The same with the salt of another log's receipt, so that the two can be matched. */
void witness_add_salted_with(cJSON *members, const char *name,
                             const uint8_t salt[WITNESS_SALT_SIZE], struct span value);
