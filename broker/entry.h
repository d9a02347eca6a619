/* The members of an entry in the config, or of a manifest. */
#pragma once

#include "support/json.h"

/* `entry` must be an object with no members but `keys`, which end with NULL. */
MUST_CHECK bool entry_check_keys(const cJSON *entry, const char *const *keys, struct error *error);

/* The string `key` of a config entry, or NULL if it is absent. */
MUST_CHECK bool entry_string(const cJSON *entry, const char *key, const char **value,
                             struct error *error);

/* The same for a path, with `~/` expanded. The caller frees it. */
MUST_CHECK bool entry_path(const cJSON *entry, const char *key, char **path, struct error *error);

#define ENTRY_TIMEOUT_FORM "from 0.001 seconds to a week"

/* A number of seconds in that range, as nanoseconds. */
MUST_CHECK bool entry_parse_timeout(const cJSON *seconds, uint64_t *timeout);
