/* The config's `models` and `services`: plain HTTP from the guest, judged request by request. */
#pragma once

#include "broker/connection.h"
#include "broker/services.h"

struct http {
    struct site *sites;
    size_t site_count;
    char **variables; /* NAME=VALUE, for the agent */
    size_t variable_count;

    /* Of all the guest's connections together. */
    size_t bytes_held;
    size_t calls_open;
};

/* Without either key in the config, services->http stays NULL. */
MUST_CHECK bool http_plan(struct services *services, struct error *error);
MUST_CHECK bool http_start(const struct services *services, struct error *error);
void http_stop(const struct services *services);
void http_release(struct http **http);

/* By the name that the guest knows it by; or NULL. */
const struct site *http_find_site(const struct http *http, const char *host);

int http_accept(struct connection *connection, struct span body);
