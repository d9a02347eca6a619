/* The first message of every connection, which says what the connection is for. */
#pragma once

#include "broker/connection.h"

/* From a service's `accept`: it has the connection, and will call request_reply itself. */
#define REQUEST_DEFERRED (-2)

extern const struct service request_service;

/* Any status but 0 closes the connection. EACCES and EDQUOT carry the latest refusal's text. */
void request_reply(struct connection *connection, int status);

/* The reply to a guest whose socket will not become a connection. */
void request_turn_away(int socket, int status);

/* Whether the guest could open `more` connections, besides those that are kept for its kernel. */
bool request_has_room(const struct broker *broker, size_t more);
