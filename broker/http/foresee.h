/* What would be put to the gate for an HTTP request, found without a guest: see rehearsal.h. */
#pragma once

#include "broker/http/exchange.h"

struct http_sketch {
    const char *name;
    bool is_model;
    const char *method;
    const char *target;
    const char *model; /* for the body; or NULL */
};

/* The result's `hearing.request` lacks only its capability and its address. */
struct exchange *http_foresee(const struct http *http, const struct http_sketch *sketch,
                              struct error *error);
void http_foresee_release(struct exchange **exchange);
