/* SKELETON */
#include "broker/mcp/mcp.h"

#include <errno.h>

bool mcp_plan(struct services *services, struct error *error)
{
    (void)services;
    (void)error;
    return true;
}

void mcp_stop(struct broker *broker)
{
    (void)broker;
}

void mcp_release(struct mcp **mcp)
{
    (void)mcp;
}

int mcp_accept(struct connection *connection, struct span body)
{
    (void)connection;
    (void)body;
    return ENOSYS;
}
