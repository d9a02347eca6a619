/*
 * A name can carry data to whoever answers for it, so no lookup goes without a receipt. This keeps
 * what that receipt needs, in case the asker goes away before the decision on the address.
 */
#pragma once

#include "broker/judge.h"

struct query;

/* Copies an operation with one net.connect request, and the allow of its name. */
struct query *query_new(const struct operation *operation, const struct request *request,
                        const struct decision *decision);
void query_release(struct query **query);

/* Writes the decision, and the outcome "abandoned". */
void query_abandon(struct query *query, struct broker *broker);
