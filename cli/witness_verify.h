/* rvm witness verify and rvm witness report. */
#pragma once

#include "cli/witness_history.h"
#include "cli/witness_log.h"

/* Starts as {0}, and is filled in from the command line. */
struct verify_request {
    bool json;
    struct key_arguments keys;
    struct audit_options audit;
    struct log_check log;
    const char *report;

    struct checkpoint quoted;
    struct history history;
};

void verify_request_release(struct verify_request *request);

/* Each returns the exit status. */
int witness_verify(struct verify_request *request, const struct string_list *folders);
int witness_verify_as_page(struct verify_request *request, const struct string_list *folders);
