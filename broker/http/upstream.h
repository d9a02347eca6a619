/*
 * A server that the config names by URL, and the client that reaches it: send a request, and hear
 * its reply as it comes. The client adds Host, the secret and TLS, and follows no redirect. What it
 * hands back holds no literal copy of the secret. It judges nothing: call it only after `judge`.
 *
 * The work is done by the program rvm-http, one for each upstream, started at the first request.
 */
#pragma once

#include "broker/services.h"
#include "policy/endpoint.h"
#include "support/loop.h"

#define UPSTREAM_PROGRAM "rvm-http"

/* The members of a config entry that upstream_plan reads. */
#define UPSTREAM_KEYS "url", "header", "secret_file", "ca_file"

struct upstream;

/*
 * Checks `entry`, ignoring its other members, and tells the launch of its files. If `measured` is
 * NULL, as for an entry that is not granted, that is all, and nothing may be sent. Otherwise the
 * secret is read, and `measured` gets the members that describe the server. The caller says in the
 * error which entry it was.
 */
struct upstream *upstream_plan(struct services *services, const cJSON *entry, cJSON *measured,
                               struct error *error);

/* Ends its program. Cancel its transfers first. */
void upstream_release(struct upstream **upstream);

struct upstream_request {
    const char *method;
    const char *target; /* path and query; NULL for the URL's own */
    /* "Name: value\r\n" each. Credentials and what concerns the connection are left out. */
    struct span headers;
    struct span body;
    struct ip_address address; /* to dial, if it was judged; else the URL's host is resolved */
};

struct transfer;

/*
 * Called from the loop, never from a function below. Any may cancel the transfer or pause it.
 * `head` comes once and first, unless the transfer fails before it.
 */
struct transfer_events {
    /* "name: value\r\n" each, names in lower case, without those of the connection. */
    void (*head)(void *owner, unsigned status, struct span headers);
    void (*body)(void *owner, struct span bytes);
    /* The transfer is already freed. `failure` is NULL if the reply was whole. Its system_code is
     * ENOTCONN if the server cannot have seen the request. */
    void (*ended)(void *owner, const struct error *failure);
};

/* Copies the request. `events` must last. Only connecting has a time limit. */
struct transfer *upstream_send(struct upstream *upstream, struct loop *loop,
                               const struct upstream_request *request,
                               const struct transfer_events *events, void *owner,
                               struct error *error);

/* While paused there are no events, and the server is soon made to wait. */
void transfer_pause(struct transfer *transfer, bool paused);

/* Drops the connection and frees the transfer, with no further event. It may be NULL. */
void transfer_cancel(struct transfer **transfer);

/* The same, and waits until rvm-http has dropped what it had yet to send: for a revocation. */
void transfer_halt(struct transfer **transfer);
