/*
 * The services that the operator configures, from the plan to the end of the run.
 *
 * Each has the same three steps. Planning checks its settings against the grants, needs no KVM and
 * starts nothing. Stopping comes once the guest's connections are closed: it ends whatever the
 * service started, and writes the last outcomes; it may come twice. Releasing frees it.
 */
#pragma once

#include "policy/grant.h"
#include "support/string_list.h"

struct broker;
struct manifest;

/* All of it outlives the services. */
struct service_settings {
    const struct grants *grants;
    struct class_set declared;       /* by the container */
    const struct manifest *manifest; /* the container's, for its scopes; or NULL */
    const cJSON *config;             /* the whole config file, or NULL */
    const char *config_path;         /* for errors */
    struct string_list resolve;      /* NAME=ADDRESS */
    const char *upstream_proxy;      /* or NULL */
    const char *name;                /* the partition's, or NULL */
    unsigned waived;                 /* layers of the jail: see vmm/jail_layer.h */
};

/* What planning asks of the launch. The services own the strings. */
struct service_needs {
    /* An object, measured with the grants: what each grant stands for, without any secret. */
    cJSON *measured;
    struct string_list environment;  /* NAME=VALUE for the agent; the operator's own settings win */
    struct string_list secret_files; /* no grant may reach these */
    struct string_list fixed_files;  /* nor change these */
};

/* Starts as {0}. */
struct services {
    struct service_settings settings;
    struct service_needs needs;
    struct jailer *jailer; /* NULL unless some service has a host program */
    struct network *network;
    struct http *http;
    struct commands *commands;
    struct mcp *mcp;
    struct peers *peers;
    /* Planned for a later grant, oldest first. The first that has something by a name serves it. */
    struct services *annex;
};

MUST_CHECK bool services_plan(struct services *services, const struct service_settings *settings,
                              struct error *error);

/* The group of that name, such as "models", in what is measured. It is made at first need. */
cJSON *services_measured_group(struct services *services, const char *name);

/* For what must be there before the guest's first request. Writes no receipt. */
MUST_CHECK bool services_start(struct broker *broker, struct error *error);

/*
 * For a grant to a running partition. `fresh` was planned for that grant
 * alone. If it has a model, service, command or server that is new, it is started and taken over,
 * and `news` gets what was measured of those. Its programs must have passed jailer_open.
 */
MUST_CHECK bool services_annex(struct services *services, struct services *fresh, cJSON *news,
                               struct error *error);

void services_stop(struct broker *broker);
void services_release(struct services *services);
