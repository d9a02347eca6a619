/* Checking launch.json and the policies against the digests that receipts give for them. */
#pragma once

#include "support/json.h"

#define ATTACHMENT_MAX_SIZE (64 * MIB)

/*
 * `unseen` starts as a copy of the receipts' `attachments`, and is left with those that are not in
 * the folder. That is no fault: an operator may withhold them. One that differs, or that no
 * receipt names, is. Errors are as in finding.h.
 */
MUST_CHECK bool attachments_check(const char *folder, cJSON *unseen, struct error *error);
