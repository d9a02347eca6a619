/* The `process` service: the host commands that are granted, and the guest's requests for them. */
#pragma once

#include "broker/connection.h"
#include "broker/services.h"

/* Opens and hashes each granted command, so that no request has to. */
MUST_CHECK bool process_plan(struct services *services, struct error *error);
void process_release(struct commands **commands);
int process_accept(struct connection *connection, struct span body);

/* Completes a request that has its name and arguments, as if the guest gave nothing else. */
struct request;
void process_foresee(const struct connection *asker, struct request *request);
