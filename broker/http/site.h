/* One entry of the config's `models` or `services`. */
#pragma once

#include "broker/http/allow.h"
#include "broker/http/server.h"
#include "guest/abi/channel.h"

#define SITE_MODEL_DOMAIN ".model" CHANNEL_DOMAIN
#define SITE_SERVICE_DOMAIN ".service" CHANNEL_DOMAIN

/* Starts as {.name, .is_model}. */
struct site {
    const char *name;
    bool is_model;

    bool is_granted;
    char *host; /* by which the guest knows it */
    struct allow_list allow;
    struct upstream *upstream;
    struct runner *runner; /* for a local model; else NULL */
};

MUST_CHECK bool site_plan(struct site *site, struct services *services, const cJSON *entry,
                          struct error *error);
void site_release(struct site *site);

/* A path from the guest, as it is judged. */
MUST_CHECK bool site_put_path(const struct site *site, struct span path, struct buffer *out,
                              struct error *error);

/* What the server is asked for, given such a path and the guest's query. The caller frees it. */
char *site_target(const struct site *site, const char *path, struct span query);

/* RVM_MODEL_NAME_URL or RVM_SERVICE_NAME_URL. The caller frees it. */
char *site_variable(const struct site *site);
