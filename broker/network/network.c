/* SKELETON */
#include "broker/network/network.h"

#include <errno.h>

bool network_plan(struct services *services, struct error *error)
{
    (void)services;
    (void)error;
    return true;
}

void network_stop(struct broker *broker)
{
    (void)broker;
}

void network_release(struct network **network)
{
    (void)network;
}

int network_accept(struct connection *connection, struct span body)
{
    (void)connection;
    (void)body;
    return ENOSYS;
}
