/* The micro guest's name server, guest/micro/ipc/names.h, so that both guests answer alike. */
#pragma once

#include <netinet/in.h>

#define NAMES_PORT 53

/* Answers one query that waits on a socket, which reports IPV6_PKTINFO. */
void names_serve(int socket);

/* The name that `host` stands in for, or NULL. */
const char *names_find(const struct in6_addr *host);
