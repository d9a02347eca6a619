/* An upstream from the inside: what this folder's own files share. */
#pragma once

#include "broker/http/secret.h"
#include "broker/http/upstream.h"
#include "crypto/digest.h"

/* rvm-http, as it was measured. */
struct client_program {
    int binary;
    struct digest sha256;
    int pidfd;   /* -1 while it is not running */
    int control; /* see wire.h */
};

struct upstream {
    struct endpoint endpoint;
    char *origin;      /* SCHEME://HOST[:PORT] */
    char *path;        /* may be empty */
    char *query;       /* the same; without its '?' */
    char *header_name; /* that carries the secret, or NULL */
    struct secret secret;
    const char *header; /* as in the config, or NULL without a secret */
    char *secret_file;
    char *ca_file;
    struct buffer certificates;
    struct ip_address address;     /* from the URL or --resolve; else of no family */
    const struct network *network; /* NULL for a server on a Unix socket */
    int socket_file; /* for a server on a Unix socket, an O_PATH descriptor; else -1 */
    struct client_program program;
};

/* What upstream_plan does when it is given `measured`. */
MUST_CHECK bool upstream_prepare(struct upstream *upstream, cJSON *measured, struct error *error);

/* One for a server on this host, whose `socket_file` is set later. */
struct upstream *upstream_plan_local(cJSON *measured, struct error *error);

MUST_CHECK bool client_program_open(struct client_program *program, struct error *error);
void client_program_stop(struct client_program *program);
void client_program_close(struct client_program *program);

/* Starts the program if it is not running, and returns the stream of a new transfer. */
int client_program_order(struct upstream *upstream, struct error *error);
