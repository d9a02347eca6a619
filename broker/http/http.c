/* SKELETON */
#include "broker/http/http.h"

#include <errno.h>

bool http_plan(struct services *services, struct error *error)
{
    (void)services;
    (void)error;
    return true;
}

bool http_start(struct broker *broker, struct error *error)
{
    (void)broker;
    (void)error;
    return true;
}

void http_stop(struct broker *broker)
{
    (void)broker;
}

void http_release(struct http **http)
{
    (void)http;
}

int http_accept(struct connection *connection, struct span body)
{
    (void)connection;
    (void)body;
    return ENOSYS;
}
