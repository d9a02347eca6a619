/* What witness.c shares with witness_launch.c. */
#pragma once

#include "attest/store.h"
#include "attest/witness.h"

struct witness {
    struct store store;
    const struct signing_key *key;
    struct key_text issuer;
    enum witness_sync sync;
    char *partition;
    char *backend;
    char *artifact;      /* NULL while it is not known */
    char *policy_digest; /* the same */
    cJSON *attachments;  /* name to digest, for the launch receipt */
    cJSON *claims;       /* of the launch's report */
    cJSON *events;       /* a member for each lifecycle event that has come */
    struct digest last_line;
    struct merkle tree; /* its size is the next seq */
    bool in_host_log;
    bool ended;
};

/* Those that every receipt of the run repeats. */
void witness_add_run_members(const struct witness *witness, cJSON *payload);

/* Completes `payload`, signs it and writes it. */
MUST_CHECK bool witness_append(struct witness *witness, const char *type, cJSON *payload,
                               struct error *error);

/* For `artifact` and `policy_digest`. `digest` may be NULL. */
void witness_set_digest(char **member, const struct digest *digest);
