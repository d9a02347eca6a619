/*
 * What the config says about one host program: an entry of `commands`, or the like in a server's.
 */
#pragma once

#include "crypto/digest.h"
#include "support/string_list.h"

#define SETTINGS_MAX_READ_PATHS 32

/* How much of the partition's granted folders a program gets. */
enum folder_use {
    FOLDERS_GRANTED, /* each with its mode */
    FOLDERS_READ_ONLY,
    FOLDERS_NONE,
};

const char *folder_use_name(enum folder_use use);

/* 0 leaves the limit that rvm itself has. */
struct resource_limits {
    uint64_t cpu_seconds;
    uint64_t address_space_bytes;
    uint64_t max_processes;
    uint64_t max_file_size_bytes;
    uint64_t max_open_files;
};

/* The strings are the config's. docs/reference/commands.md explains each member, under its key. */
struct program_settings {
    const char *path; /* or NULL */
    bool is_pinned;
    struct digest pin;

    bool online;
    enum folder_use folders;
    struct string_list read_paths;
    const char *working_dir; /* a guest path, or NULL */

    const cJSON *env; /* an object of strings, or NULL */
    struct string_list env_allowlist;
    struct string_list env_passthrough_prefixes;
    bool allow_any_secret;
    struct string_list allowed_secrets;

    struct resource_limits limits;

    /* Only for a command that the guest runs. */
    struct string_list guest_env;
    uint64_t timeout; /* in nanoseconds */
    uint64_t max_output_bytes;
    uint64_t max_input_bytes;
};

#define AUTO_PROGRAM_SETTINGS AUTO(program_settings_release)
void program_settings_release(struct program_settings *settings);

/*
 * Reads a command's entry, or gives the defaults for NULL. An unknown key is an error. The caller
 * says where the entry is, with error_prefix.
 */
MUST_CHECK bool program_settings_for_command(struct program_settings *settings, const cJSON *entry,
                                             struct error *error);

/*
 * The same for a program that the host keeps running, which has no `path`, `guest_env`,
 * `timeout_seconds` or caps on its streams. `own_keys` ends with NULL: the caller reads those.
 */
MUST_CHECK bool program_settings_for_server(struct program_settings *settings, const cJSON *entry,
                                            const char *const *own_keys, struct error *error);

/* Adds the limits that are set, by their keys. */
void program_settings_add_limits(cJSON *object, const struct program_settings *settings);
