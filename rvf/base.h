/*
 * Bases: containers that hold a runtime for others. Installed ones are bases/NAME.rvf, at home or,
 * if they were shipped with rvm, beside it. Of two with one name, that at home is meant.
 */
#pragma once

#include "rvf/container.h"

#define BASE_FOLDER "bases"
#define BASE_EXTENSION ".rvf"

/*
 * Loads and verifies the base beneath a verified `agent`. `choice` is the operator's FILE or NAME,
 * or NULL. Where the agent needs no base this succeeds and leaves `base->path` NULL.
 *
 * A base that the agent names must have the signed identity, and is sought among the installed
 * ones unless `choice` says where it is. An agent with neither a base nor a root runs on `choice`,
 * which is installed, or signed by one of `acceptance`'s keys or by a trusted publisher.
 *
 * `base` may hold `choice` already, from base_open or base_open_signed.
 */
MUST_CHECK bool base_load(struct container *base, const struct container *agent, const char *choice,
                          const struct acceptance *acceptance, struct error *error);

/* The path that FILE or NAME stands for, whether or not it exists. The caller frees it. */
char *base_path(const char *choice, struct error *error);

/* Adds {name, path, shipped} to the array for each installed base, those at home first. */
MUST_CHECK bool base_list(cJSON *bases, struct error *error);

/* Loads an installed NAME, or a FILE that one of the keys signed; with none, a trusted publisher.
 */
MUST_CHECK bool base_open_signed(struct container *base, const char *choice,
                                 const struct public_key *keys, size_t key_count,
                                 struct error *error);

/* Loads FILE or NAME for a publisher to build on. It must be whole, but anyone may have made it. */
MUST_CHECK bool base_open(struct container *base, const char *choice, struct error *error);
