/* The `mcp` service: a guest's client talks to a granted MCP server, through the gate. */
#pragma once

#include "broker/connection.h"
#include "broker/services.h"

/* There is no step to stop it: all that it starts ends with a connection. */
MUST_CHECK bool mcp_plan(struct services *services, struct error *error);
void mcp_release(struct mcp **mcp);

/* CHANNEL_MCP. Starts nothing: that is left to the client's `initialize`. */
int mcp_accept(struct connection *connection, struct span body);

/* Completes the request for a call with what would keep its server from starting. */
struct request;
void mcp_foresee(const struct mcp *mcp, struct request *request);
