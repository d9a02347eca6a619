/* Checking launch.json and policy/ against the digests that the launch receipt gives for them. */
#pragma once

#include "support/json.h"

/*
 * `unseen` starts as a copy of the receipt's `attachments`, and is left with those that are not in
 * the folder. That is no fault: an operator may withhold them. One that differs, or that the
 * receipt does not name, is. Errors are as in finding.h.
 */
MUST_CHECK bool attachments_check(const char *folder, cJSON *unseen, struct error *error);
