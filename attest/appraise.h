/* Reference values, and the judging of a verified report against them. */
#pragma once

#include "attest/measure.h"

#define REFERENCE_VERSION 1
#define REFERENCE_MAX_SIZE MIB

/*
 * Refuses, with the kind ERROR_CONFIG, a member that is unknown or malformed, and a document that
 * asks for nothing: a slip of the pen must not turn a check off.
 */
MUST_CHECK bool reference_check(const cJSON *reference, struct error *error);

/*
 * Adds {claim, problem} to the array `mismatches` for each way in which the claims fall short of a
 * reference that has passed reference_check. `now` is by clock_wall.
 */
void appraise(const cJSON *claims, const cJSON *reference, uint64_t now, cJSON *mismatches);

/* One line that names them all, as an invalid finding. True if there is none. */
MUST_CHECK bool appraise_conclude(const cJSON *mismatches, struct error *error);

/* For an expectation that is not among the reference values. */
void appraise_add_mismatch(cJSON *mismatches, const char *claim, const char *problem);
