/*
 * What is in force for agents on this host, as the state folder keeps it:
 *
 *   packs.json        {"version": 1, "packs": {NAME: true or false}}, for those that were switched
 *   policy/NAME.cedar the user's own rules
 */
#pragma once

#include "policy/policy_set.h"

#define HOST_POLICY_FOLDER "policy"

MUST_CHECK bool host_policy_load(struct policy_set *set, struct error *error);

/* The object {NAME: true or false} of the packs that were switched. */
cJSON *host_packs_read(struct error *error);
bool host_pack_is_on(const cJSON *switches, const struct pack *pack);

/* Switches all of `names`, or none. */
MUST_CHECK bool host_packs_switch(const char *const *names, size_t count, bool on,
                                  struct error *error);
