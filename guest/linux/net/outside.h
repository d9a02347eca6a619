/*
 * The agent's default route is a veth pair. It ends in a network namespace, the outside, where
 * every address is local and only init has sockets. So init can be whichever peer the agent
 * connects to, and take none of the agent's ports.
 *
 * Addresses are IPv6, with IPv4 as ::ffff:a.b.c.d.
 */
#pragma once

#include <netinet/in.h>

#include "guest/linux/init.h"

/* Also brings up the agent's loopback. */
void outside_open(void);

/* A socket that does not block, bound to `address` outside or beside the agent; or -1 and errno. */
int outside_socket(int type, const struct sockaddr_in6 *address);
int inside_socket(int type, const struct sockaddr_in6 *address);

/* Whether the agent's route to `address` is that veth pair. */
bool outside_has(const struct sockaddr_in6 *address);
/* False for a socket of a namespace that the agent has made. */
bool outside_is_next_to(int socket);

/* False if `name` is neither IPv4 nor IPv6. */
bool address_from(const struct sockaddr_storage *name, size_t length, struct sockaddr_in6 *address);
