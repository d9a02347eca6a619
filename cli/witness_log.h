/* The part of rvm witness verify that --log adds. */
#pragma once

#include "attest/host_log/inquiry.h"
#include "cli/evidence.h"

/* Starts as {0}. The command line fills in `inquiry.path` and `cosigners.words`. */
struct log_check {
    struct inquiry inquiry;
    struct key_arguments cosigners;
    cJSON *result; /* NULL unless JSON is wanted */
};

void log_check_release(struct log_check *check);

/* Takes --checkpoint away from `audit` if it is a checkpoint of the host's log. */
MUST_CHECK bool log_check_prepare(struct log_check *check, const struct key_arguments *keys,
                                  struct audit_options *audit, struct error *error);

/* After inquiry_add of each folder. Prints, or with `json` adds the member `host_log` to that. */
enum finding log_check_finish(struct log_check *check, cJSON *json);
