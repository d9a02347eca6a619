/* The parts of rvm explain: the request that a command line describes, and the gate's answers. */
#pragma once

#include "broker/rehearsal.h"
#include "policy/gate.h"

/* A request as it was typed. Everything is borrowed, and an option that was left out is NULL. */
struct question {
    enum action action;
    struct string_list words; /* those after the action */
    const char *ip;
    const char *service;
    const char *method;
    const char *path;
    const char *model;
};

/* The request that a service would put to the gate, and what that points to. Starts as {0}. */
struct inquiry {
    struct request request;
    struct buffer name;
    struct span *args;
    cJSON *arguments;
    cJSON *notes; /* an array of lines: what a real run might find otherwise */
};

#define AUTO_INQUIRY AUTO(inquiry_release)
void inquiry_release(struct inquiry *inquiry);

/* `asker` is a rehearsal's. */
MUST_CHECK bool inquiry_make(struct inquiry *inquiry, struct connection *asker,
                             const struct question *question, struct error *error);

/* The members that --json prints. The caller releases it. */
cJSON *explain_answer(const struct gate *gate, const struct inquiry *inquiry);
void explain_print(const cJSON *answer);
