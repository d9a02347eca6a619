/* SKELETON */
#pragma once

#include "broker/connection.h"
#include "broker/services.h"

MUST_CHECK bool mcp_plan(struct services *services, struct error *error);
void mcp_stop(struct broker *broker);
void mcp_release(struct mcp **mcp);
int mcp_accept(struct connection *connection, struct span body);
