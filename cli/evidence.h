/* What the verbs that read evidence share. */
#pragma once

#include "attest/finding.h"
#include "cli/command.h"
#include "crypto/key.h"

/* The --key arguments of a command line, which it borrows. Starts as {0}. */
struct key_arguments {
    struct string_list words;
    struct key_list keys;
};

void key_arguments_release(struct key_arguments *arguments);

/* Fills in `keys`. There must be at least one. */
MUST_CHECK bool key_arguments_load(struct key_arguments *arguments, struct error *error);

/* Refuses a key file that lies in `folder`: whoever forges evidence can put their key beside it. */
MUST_CHECK bool key_arguments_check_outside(const struct key_arguments *arguments,
                                            const char *folder, struct error *error);

/* {"verdict": NAME}, and "problem" unless it is valid. The caller releases it. */
cJSON *evidence_finding_json(enum finding finding, const struct error *error);

/* "rvm: SUBJECT: FINDING: PROBLEM" on stderr. */
void evidence_complain(const char *subject, const struct error *problem);

/* Reports that nothing could be checked, and returns the exit status for that. */
int evidence_give_up(const struct error *error, bool json);

/* A string as it is, and any other value as JSON. The caller frees it. */
char *evidence_text(const cJSON *value);
