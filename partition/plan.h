/*
 * The plan: what will run, and with what authority. Making one needs no KVM and starts nothing.
 * Call the steps in the order given. Each borrows the options.
 */
#pragma once

#include "broker/services.h"
#include "partition/boot.h"
#include "partition/options.h"
#include "partition/state/state.h"
#include "policy/grant.h"
#include "policy/policy_set.h"
#include "rvf/container.h"

/* Starts as {0}. */
struct plan {
    /* After plan_verify. */
    struct container agent;
    struct container base; /* its path is NULL if there is none */

    /* After plan_grants and plan_policy. */
    struct grants grants;
    struct services services;
    struct policy_set policies;
    struct string_list later_policies; /* the paths of its replacements, which it owns */

    /* After states_load, which comes after plan_grants. */
    struct states states;

    /* After plan_entry. */
    struct string_list arguments;
    size_t signed_arguments; /* how many of them, from the first, a manifest gave */
    struct environment environment;
    const char *workdir;
    const char *user; /* NULL for root */

    /* After plan_boot. */
    struct boot boot;
};

void plan_release(struct plan *plan);

/* What the options accept as a container. It borrows `keys`, which it fills, and the options. */
MUST_CHECK bool plan_acceptance(struct acceptance *acceptance, struct key_list *keys,
                                const struct run_options *options, struct error *error);

/* Copies the container and its base into sealed memory, and decides whether they may run. */
MUST_CHECK bool plan_verify(struct plan *plan, const struct run_options *options,
                            struct error *error);

/* A capability exists only where the manifest declares its class and the operator grants it. */
MUST_CHECK bool plan_grants(struct plan *plan, const struct run_options *options,
                            struct error *error);

MUST_CHECK bool plan_policy(struct plan *plan, const struct run_options *options,
                            struct error *error);

/* Parts of those two steps, for a change during the run. */
MUST_CHECK bool plan_add_grant(struct grants *grants, const struct container *agent,
                               const char *text, struct error *error);
MUST_CHECK bool plan_add_packs(struct policy_set *set, const struct container *agent,
                               const struct run_options *options, struct error *error);
MUST_CHECK bool plan_add_publishers(struct policy_set *set, const struct container *agent,
                                    struct error *error);
/* Takes `set`. The files that it came from are roots of trust from now on. */
void plan_replace_policy(struct plan *plan, struct policy_set *set,
                         const struct string_list *paths);

MUST_CHECK bool plan_entry(struct plan *plan, const struct run_options *options,
                           struct error *error);

MUST_CHECK bool plan_boot(struct plan *plan, const struct run_options *options,
                          struct error *error);

/* The operator's choice, else the container's, else "micro". */
const char *plan_guest(const struct plan *plan, const struct run_options *options);
