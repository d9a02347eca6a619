/* SKELETON */
#pragma once

#include "broker/connection.h"
#include "broker/services.h"

MUST_CHECK bool peers_plan(struct services *services, struct error *error);
MUST_CHECK bool peers_start(struct broker *broker, struct error *error);
void peers_stop(struct broker *broker);
void peers_release(struct peers **peers);
int messages_accept(struct connection *connection, struct span body);
int capabilities_accept(struct connection *connection, struct span body);
