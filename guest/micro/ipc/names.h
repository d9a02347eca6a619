/*
 * The guest's name server. No query leaves the guest: each name gets a stand-in address from
 * 198.18.0.0/15, and a connection to that address goes to the host under the name.
 */
#pragma once

#include "guest/micro/ipc/address.h"

#define DNS_PORT 53
#define DNS_MAX_PACKET 512
#define DNS_MAX_NAME 253

/* Turns a query of `length` bytes into its answer, and returns that one's length: 0 for none. */
size_t names_answer(uint8_t packet[DNS_MAX_PACKET], size_t length);

/* The name that `host` stands in for, in lower case, or NULL. */
const char *names_behind(const struct in6_addr *host);
