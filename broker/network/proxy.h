/* The host's own egress proxy: its URL, and the two messages of an HTTP CONNECT. No I/O. */
#pragma once

#include "policy/endpoint.h"

#define PROXY_MAX_REPLY (16 * KIB)

struct proxy {
    struct endpoint endpoint;
    char *name;        /* HOST:PORT: all that evidence and messages may show */
    char *credentials; /* in base64, or NULL */
};

/* http://[USER[:PASSWORD]@]HOST[:PORT][/]. The error quotes no part of `url`. */
MUST_CHECK bool proxy_parse(struct proxy *proxy, const char *url, struct error *error);
void proxy_release(struct proxy *proxy);

void proxy_put_request(struct buffer *out, const struct proxy *proxy,
                       const struct endpoint *target);

struct proxy_reply {
    enum {
        PROXY_REPLY_PARTIAL,
        PROXY_REPLY_MALFORMED,
        PROXY_REPLY_WHOLE
    } form;
    unsigned status;
    size_t length; /* what follows it belongs to the tunnel */
};

/* Reads the final reply's head from all that the proxy has sent so far. */
struct proxy_reply proxy_read_reply(struct span bytes);
