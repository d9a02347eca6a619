/* Socket addresses in one form for all families, and their conversion to and from the agent's. */
#pragma once

#include <netinet/in.h>
#include <sys/un.h>

#include "guest/micro/lib/base.h"

#define IPV4_AT 12 /* within a mapped address */
#define UNIX_PATH_SIZE sizeof(((struct sockaddr_un *)0)->sun_path)

struct address {
    int family; /* as the agent gave it, or AF_UNSPEC for no address */

    struct in6_addr host; /* an IPv4 one is kept as ::ffff:a.b.c.d */
    uint16_t port;

    uint8_t path_length;           /* 0 if it is unnamed */
    char path[UNIX_PATH_SIZE + 1]; /* an abstract name starts with NUL */
    uint64_t node;                 /* what the path led to, once it has been looked up */
};

/* What a socket of `family` is called before it is bound. */
struct address address_unbound(int family);

/* Reads an address for a socket of `family`. One of AF_UNSPEC is let through. 0 or an error. */
int address_read(struct address *address, int family, user_address from, int length);
/*
 * Writes it as a socket of `family` shows it, cut to the size at `length`, and stores its whole
 * size there. 0, -EFAULT or -EINVAL.
 */
int address_write(const struct address *address, int family, user_address to, user_address length);

bool host_is_ipv4(const struct in6_addr *host);
bool host_is_wildcard(const struct in6_addr *host);
/* Whether it means this machine: a loopback address or a wildcard. */
bool host_is_local(const struct in6_addr *host);
bool host_equals(const struct in6_addr *a, const struct in6_addr *b);
/* 127.0.0.1 or ::1, whichever is of the same kind. */
struct in6_addr host_loopback_like(const struct in6_addr *host);
/* As it stands before ":PORT". Returns the length, as `format` does. */
size_t host_format(char *out, size_t size, const struct in6_addr *host);
