/* The network service: a guest's connection becomes a TCP connection to a granted endpoint. */
#pragma once

#include "broker/connection.h"
#include "broker/network/answers.h"
#include "broker/network/flow.h"
#include "broker/network/linger.h"
#include "broker/network/parting.h"
#include "broker/network/proxy.h"
#include "broker/services.h"

struct network {
    struct answers answers;
    struct proxy proxy; /* if it has a name */
    struct pipe_pool pipes;
    size_t tunnel_count;
    struct linger_state linger;
    struct partings partings;
};

MUST_CHECK bool network_plan(struct services *services, struct error *error);
void network_release(struct network **network);

int network_accept(struct connection *connection, struct span body);

/* NULL unless the connection is a tunnel that has been dialled. */
const struct relay *network_relay_of(const struct connection *connection);
