/* The options of a run as they were written, in flags or a config file, and not yet understood. */
#pragma once

#include "support/string_list.h"

/* Options are applied in this order, so --env wins over --env-file. */
enum run_option {
    OPTION_KEY,
    OPTION_IDENTITY,
    OPTION_BASE,
    OPTION_REGISTRY,
    OPTION_GRANT,
    OPTION_RESOLVE,
    OPTION_UPSTREAM_PROXY,
    OPTION_POLICY,
    OPTION_NO_PACK,
    OPTION_QUOTA,
    OPTION_APPROVAL_WAIT,
    OPTION_NAME,
    OPTION_MEMORY,
    OPTION_CPUS,
    OPTION_TIMEOUT,
    OPTION_ENV_FILE,
    OPTION_ENV,
    OPTION_WORKDIR,
    OPTION_USER,
    OPTION_TTY,
    OPTION_INTERACTIVE,
    OPTION_PRIVATE_MEMORY,
    OPTION_GUEST,
    OPTION_KERNEL,
    OPTION_BACKEND,
    OPTION_LIBVIRT,
    OPTION_WAIVE,
    OPTION_EVIDENCE,
    OPTION_NONCE,
    OPTION_TPM,
    OPTION_SYNC,
    OPTION_DETACH,
    OPTION_REMOVE,
    OPTION_LOG_SIZE,
    OPTION_JSON,
    OPTION_EVENTS,
    OPTION_CONFIG,
    OPTION_COUNT
};

enum option_shape {
    SHAPE_SWITCH, /* no value */
    SHAPE_SINGLE,
    SHAPE_LIST,  /* repeats; flags replace the config's whole list */
    SHAPE_NAMED, /* repeats, setting things by name; flags override the config name by name */
};

const char *option_name(enum run_option option);
enum option_shape option_shape(enum run_option option);
char option_letter(enum run_option option); /* or 0 */

/* Starts as {0}. Owns its strings. */
struct settings {
    struct string_list values[OPTION_COUNT]; /* a switch that is on holds one empty string */
    cJSON *config; /* the file that they came from, if any: the services read their own members */
};

#define AUTO_SETTINGS AUTO(settings_release)
void settings_release(struct settings *settings);

void settings_add(struct settings *settings, enum run_option option, const char *value);

/* Adds the members of a JSON config file. An unknown one is an error. */
MUST_CHECK bool settings_read_config(struct settings *settings, const char *path,
                                     struct error *error);
