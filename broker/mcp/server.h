/* One entry of the config's `mcp`: a program that the host runs, or a URL. */
#pragma once

#include "broker/mcp/link.h"
#include "broker/state.h"

#define SERVER_MAX_SESSIONS 8
#define SERVER_MAX_STARTS 60 /* in a minute */

/* Starts as {0}. */
struct mcp_server {
    const char *name;
    const struct link_kind *kind; /* NULL unless it is granted */
    uint64_t timeout;             /* for each request */
    uint64_t start_timeout;       /* but for `initialize` */

    struct program *program;
    struct string_list arguments;
    struct upstream *upstream;

    unsigned sessions;
    unsigned starts; /* in the minute that ends at `minute_end` */
    uint64_t minute_end;
};

/* Checks the entry. If it is granted, also prepares the server and describes it in `measured`. */
MUST_CHECK bool server_plan(struct mcp_server *server, struct services *services,
                            const cJSON *entry, cJSON *measured, struct error *error);
void server_release(struct mcp_server *server);

/* Adds what is about to be started to a decision's `details`. Returns the request's `excluded`. */
enum reason server_examine(struct mcp_server *server, cJSON *details);

/* Whether one more session may begin. The error is for the agent. */
MUST_CHECK bool server_has_room(const struct mcp_server *server, struct error *error);
void server_enter(struct mcp_server *server);
void server_leave(struct mcp_server *server);

/* Tells the operator. */
void server_complain(const struct broker *broker, const struct mcp_server *server,
                     const char *text);
