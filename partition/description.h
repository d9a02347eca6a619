/*
 * launch.json: what a launch's measurements stand for. Its members `entry`, `machine` and `grants`
 * are exactly what is hashed for the measurements of those names, so a reader can check them
 * without any secret, and whoever has the same files and options can predict them.
 */
#pragma once

#include "partition/plan.h"
#include "partition/programs.h"

/*
 * Adds the measurements of a whole plan, and of its hashed `programs`, to the supervisor's, which
 * the caller has filled in, and returns the document. The caller releases it.
 */
cJSON *description_measure(const struct plan *plan, const struct run_options *options,
                           const struct programs *programs, struct measurements *measurements);

/* Adds an array of the names of a set of JAIL_ layers. */
void description_add_jail(cJSON *parent, const char *name, unsigned layers);

/* Adds the array `quotas`, each as --quota takes it. */
void description_add_quotas(cJSON *parent, const struct quotas *quotas);

/* Adds the `name`, `version` and verified `publisher` of a container. */
void description_add_container(cJSON *parent, const char *name, const struct container *container);
