/* The evidence of a small run, written by the real witness log. */
#pragma once

#include "attest/witness.h"

#define SAMPLE_NONCE "sample-challenge"
#define SAMPLE_STDOUT "the answer\n"
#define SAMPLE_RECEIPTS 6

/* For a program that has a state folder of its own. */
extern bool sample_joins_host_log;

/* Those of sample_launch. There is no base. */
struct launch_claims sample_claims(void);
struct exit_receipt sample_exit(void);

/* Opens a log under a new partition id. */
struct witness *sample_open(const char *folder, const struct signing_key *key,
                            enum witness_sync sync, struct error *error);

/* Opens a log, attaches launch.json and policy/policy.cedar, and writes the launch receipt. */
struct witness *sample_launch(const char *folder, const struct signing_key *key,
                              enum witness_sync sync, struct error *error);

/* A launch, a read and its outcome, two refusals of which one has a hostile name, and an exit. */
MUST_CHECK bool sample_run(const char *folder, const struct signing_key *key, struct error *error);

/* A launch that was refused before its container was read. */
MUST_CHECK bool sample_refusal(const char *folder, const struct signing_key *key,
                               struct error *error);
