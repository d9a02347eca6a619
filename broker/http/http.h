/* SKELETON */
#pragma once

#include "broker/connection.h"
#include "broker/services.h"

MUST_CHECK bool http_plan(struct services *services, struct error *error);
MUST_CHECK bool http_start(struct broker *broker, struct error *error);
void http_stop(struct broker *broker);
void http_release(struct http **http);
int http_accept(struct connection *connection, struct span body);
