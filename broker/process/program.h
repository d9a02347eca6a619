/*
 * A host program that a partition may start, always in the jail: a command, an MCP server or a
 * model's runner.
 *
 *   while planning   program_settings_for_..., program_plan
 *   broker_open      refuses the launch if the jail would expose a root of trust: see jailer.h
 *   afterwards       child_start, as often as needed: see child.h
 */
#pragma once

#include "broker/process/executable.h"
#include "broker/process/settings.h"
#include "broker/services.h"

struct program {
    struct program *next;
    char *label; /* for errors, such as "the command git" */
    struct program_settings settings;
    struct executable executable;
    cJSON *variables;
    int read_fds[SETTINGS_MAX_READ_PATHS]; /* of the settings' read_paths */
    size_t read_count;
};

/*
 * Opens and hashes `name`, a path or a bare name on the system's fixed path, and takes `settings`
 * over. Fails if the host cannot build the jail. The result lasts as long as the services do.
 * An error begins with `label`.
 */
struct program *program_plan(struct services *services, const char *label, const char *name,
                             struct program_settings *settings, struct error *error);

/* False if the settings pin another digest than the program's. Then it never starts. */
bool program_matches_pin(const struct program *program);

/* "online" or "offline". */
const char *program_network_name(const struct program *program);

/* Adds its path, digest and reach to an object of `service_needs.measured`. No secret's value. */
void program_describe(const struct program *program, cJSON *object);

/* For the jailer, which owns every program. */
void program_release(struct program *program);
