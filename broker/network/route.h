/*
 * The decision on net.connect: on the name, with `ip` absent; then the name is resolved; then on
 * the address. One receipt records the result, and its `ip` is the only one that may be dialled.
 */
#pragma once

#include "broker/judge.h"
#include "broker/network/lookup.h"
#include "broker/network/proxy.h"

/* Starts as {0}, and serves one operation. */
struct route {
    /* Once it is allowed. */
    struct endpoint endpoint;  /* what was asked for */
    struct ip_address ip;      /* of no family if the proxy is to resolve the name */
    const struct proxy *proxy; /* the one to go through, or NULL to dial `ip` directly */
    const struct capability *capability;
    const struct capability *address_grant; /* what lets `ip` be private, if a grant does */

    enum {
        ROUTE_NEW,
        ROUTE_LOOKING_UP,
        ROUTE_RESOLVED
    } stage;
    enum resolver {
        RESOLVER_NONE,
        RESOLVER_OPERATOR,
        RESOLVER_HOST,
        RESOLVER_PROXY
    } resolver;
    struct addresses untried;
    struct lookup lookup;
    struct connection *asker;
    struct query *query; /* from the start of a lookup until it has a receipt */
};

/*
 * In place of `judge`, for an operation with an asker and one request, whose capability and address
 * are chosen here. It also returns JUDGE_HELD while the name is being looked up, with the same
 * contract. A name that does not resolve gives EHOSTUNREACH, and has both of its receipts.
 */
MUST_CHECK int route_judge(struct route *route, const struct operation *operation, uint64_t *seq);

/*
 * Completes a request as route_judge would put it, but looks nothing up and records nothing. An
 * address that the request has already stands for the one that a lookup would find. False if a run
 * would go on to ask for the address.
 */
bool route_foresee(struct connection *asker, struct request *request);

/* The proxy through which `ip` is reached, or NULL. `ip` may be of no family. */
const struct proxy *route_choose_proxy(const struct network *network, const struct ip_address *ip);

/* Would route_judge, called again after a failed dial, allow another of the name's addresses? */
bool route_has_another(const struct route *route, const struct operation *operation);

/* gate_decide_bytes for `net-bytes`, on every capability that the allow rested on. */
struct decision route_decide_bytes(const struct route *route, const struct gate *gate,
                                   uint64_t wanted, uint64_t now);

/* Call it before the asker is freed. A lookup that is abandoned gets its receipts here. */
void route_release(struct route *route);
