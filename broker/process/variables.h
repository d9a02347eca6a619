/*
 * A host program's environment, as an object of strings. Values may be secrets: no error has one.
 */
#pragma once

#include "broker/process/settings.h"

#define SYSTEM_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

/* Fails if the settings name a secret-shaped variable that they do not allow. */
MUST_CHECK bool variables_check(const struct program_settings *settings, struct error *error);

/* PATH and LANG, then what the settings take from rvm's own environment, then their `env`. */
cJSON *variables_build(const struct program_settings *settings);

/* In place of any earlier value. Any bytes are kept as they are, so never print the object. */
void variables_set(cJSON *variables, const char *name, const char *value);

/* Adds the names alone, as the list `name`. `variables` may be NULL. */
void variables_add_names(cJSON *parent, const char *name, const cJSON *variables);
