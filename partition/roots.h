/* The roots of trust of one run: what no grant may reach, whatever the policy says. */
#pragma once

#include "broker/broker.h"
#include "partition/plan.h"

/* Starts as {0}. Owns its paths. */
struct roots {
    struct trust_root *items;
    size_t count;
};

#define AUTO_ROOTS AUTO(roots_release)
void roots_release(struct roots *roots);

MUST_CHECK bool roots_gather(struct roots *roots, const struct run_options *options,
                             const struct plan *plan, struct error *error);
