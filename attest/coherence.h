/* Whether launch.json and the policies beside it are what a report measured. */
#pragma once

#include "support/json.h"

/* From a report's claims, its launch receipt's payload, and launch.json. Errors: finding.h. */
MUST_CHECK bool coherence_check(const cJSON *claims, const cJSON *launch, const cJSON *description,
                                struct error *error);

/* What holds even where launch.json is withheld: the report and its launch receipt agree. */
MUST_CHECK bool coherence_check_receipt(const cJSON *claims, const cJSON *launch,
                                        struct error *error);
