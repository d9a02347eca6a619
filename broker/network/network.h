/* SKELETON */
#pragma once

#include "broker/connection.h"
#include "broker/services.h"

MUST_CHECK bool network_plan(struct services *services, struct error *error);
void network_stop(struct broker *broker);
void network_release(struct network **network);
int network_accept(struct connection *connection, struct span body);
