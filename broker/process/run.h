/* One connection of CHANNEL_PROCESS: the request, the decision, the running command, the result. */
#pragma once

#include "broker/connection.h"
#include "broker/process/exec_request.h"

extern const struct service run_service;

/* Gives the connection that service. `program` is NULL if `name` is not granted. */
void run_open(struct connection *connection, struct span name, struct program *program);
