/* The parts of rvm explain: the request that a command line describes, and the gate's answers. */
#pragma once

#include "broker/rehearsal.h"
#include "policy/gate.h"

/* A request as it was typed. Everything is borrowed, and an option that was left out is NULL. */
struct typed_request {
    enum action action;
    struct string_list words; /* those after the action */
    const char *ip;
    const char *service;
    const char *method;
    const char *path;
    const char *model;
};

/* A shell command, for the hooks' judge. The result is the exit status. */
struct typed_command {
    const char *text;
    const char *folder;
    const char *agent;
};
int explain_command(const struct typed_command *typed, bool json);

/* The request that a service would put to the gate, and what that points to. Starts as {0}. */
struct supposition {
    struct request request;
    struct buffer name;
    struct span *args;
    cJSON *arguments;
    struct exchange *exchange;
    cJSON *notes; /* an array of lines: what a real run might find otherwise */
};

#define AUTO_SUPPOSITION AUTO(supposition_release)
void supposition_release(struct supposition *supposition);

/* `asker` is a rehearsal's. */
MUST_CHECK bool supposition_make(struct supposition *supposition, struct connection *asker,
                                 const struct typed_request *typed, struct error *error);

/* The members that --json prints. The caller releases it. */
cJSON *explain_answer(const struct gate *gate, const struct supposition *supposition);
void explain_print(const cJSON *answer);
