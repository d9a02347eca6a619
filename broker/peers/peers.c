/* SKELETON */
#include "broker/peers/peers.h"

#include <errno.h>

bool peers_plan(struct services *services, struct error *error)
{
    (void)services;
    (void)error;
    return true;
}

bool peers_start(struct broker *broker, struct error *error)
{
    (void)broker;
    (void)error;
    return true;
}

void peers_stop(struct broker *broker)
{
    (void)broker;
}

void peers_release(struct peers **peers)
{
    (void)peers;
}

int messages_accept(struct connection *connection, struct span body)
{
    (void)connection;
    (void)body;
    return ENOSYS;
}

int capabilities_accept(struct connection *connection, struct span body)
{
    (void)connection;
    (void)body;
    return ENOSYS;
}
