/* Network endpoints as the gate judges them, and the scopes of network grants. Nothing resolves. */
#pragma once

#include <arpa/inet.h>

#include "support/buffer.h"
#include "support/error.h"

#define ENDPOINT_MAX_HOST 253

/* An IPv4 address is never kept in IPv6's mapped form. */
struct ip_address {
    int family; /* AF_INET or AF_INET6; 0 for no address */
    uint8_t bytes[16];
};

struct ip_text {
    char text[INET6_ADDRSTRLEN];
};

/* Dotted decimal, or IPv6 without brackets or a zone. */
MUST_CHECK bool ip_parse(struct span text, struct ip_address *ip);
struct ip_address ip_from_bytes(int family, const void *bytes);
struct ip_text ip_to_text(const struct ip_address *ip);

/* False for loopback, private, link-local and every other range that is not the open internet. */
bool ip_is_public(const struct ip_address *ip);
bool ip_is_loopback(const struct ip_address *ip);

struct endpoint {
    char host[ENDPOINT_MAX_HOST + 1]; /* a name in lower case with no final dot, or ip_to_text's */
    uint16_t port;
    struct ip_address literal; /* if `host` is an address */
};

/*
 * NAME:PORT, ADDRESS:PORT or [ADDRESS]:PORT. A name that some resolver would take for an address,
 * such as 0x7f.1, is refused.
 */
MUST_CHECK bool endpoint_parse(struct span text, struct endpoint *endpoint, struct error *error);
struct endpoint endpoint_of_address(const struct ip_address *ip, uint16_t port);
void endpoint_put(struct buffer *out, const struct endpoint *endpoint);

/* `domain` begins with a dot. True for that name itself, too. */
bool endpoint_is_in_domain(const struct endpoint *endpoint, const char *domain);

/* The same, but the host may be `*` or `*.suffix`, and the port `*`, which is stored as 0. */
MUST_CHECK bool endpoint_parse_scope(struct span text, struct endpoint *scope, struct error *error);
/* A scope in its one spelling, for the caller to free. */
char *endpoint_spell_scope(struct span text, struct error *error);

/*
 * True if all that `inner`, an endpoint or a scope, names lies in `scope`. `*.suffix` does not hold
 * `suffix` itself, and `*` holds no address but a public one.
 */
bool endpoint_is_within(const struct endpoint *inner, const struct endpoint *scope);
