/* SKELETON */
#pragma once

#include "broker/connection.h"
#include "broker/services.h"

MUST_CHECK bool process_plan(struct services *services, struct error *error);
void process_stop(struct broker *broker);
void process_release(struct commands **commands);
int process_accept(struct connection *connection, struct span body);
