/*
 * An MCP server that is no program, but a script behind a link. It checks that what it is sent is
 * one JSON-RPC message on one line, and never a call of the tool named `forbidden`.
 */
#pragma once

#include "broker/connection.h"

/* Grants it to the running stage. */
void mcp_server_grant(void);

/* What mcp_accept does with a connection, for a server in the config. */
void mcp_server_accept(struct connection *connection);

/* A step: one message to the newest session. */
void mcp_server_speak(struct reader *script);
