/* Every partition of this state folder, as `ps` and `metrics` report it. */
#pragma once

#include "support/json.h"

/* The `state` of a partition that is not live, or does not say. */
#define STATE_EXITED "exited"
#define STATE_UNRESPONSIVE "unresponsive"

/*
 * An array, oldest first: each partition's record, with its `state` and what its supervisor says.
 * Closes the logs of dead supervisors on the way, and complains of any that it cannot.
 */
cJSON *survey_take(struct error *error);

/* Whether its supervisor is alive. */
bool survey_is_live(const cJSON *partition);
