/* SKELETON */
#include "broker/process/process.h"

#include <errno.h>

bool process_plan(struct services *services, struct error *error)
{
    (void)services;
    (void)error;
    return true;
}

void process_stop(struct broker *broker)
{
    (void)broker;
}

void process_release(struct commands **commands)
{
    (void)commands;
}

int process_accept(struct connection *connection, struct span body)
{
    (void)connection;
    (void)body;
    return ENOSYS;
}
