/*
 * Watches the start of a tunnel, so that a TLS handshake names no host but the one that was judged.
 * It does no I/O, and is done once no ClientHello can follow in the clear.
 */
#pragma once

#include "policy/endpoint.h"

/* Of one ClientHello, with its records' headers. */
#define TLS_MAX_HELLO (64 * KIB)
#define TLS_SERVER_START 64

/* The caller fills in `endpoint`. */
struct tls_watch {
    const struct endpoint *endpoint;

    bool is_tls;
    bool is_done;
    unsigned hello_count; /* that were cleared */
    bool has_encrypted_hello;

    /* Once the client is refused: a receipt's word for why, and the name, if it gave one. */
    const char *fault;
    uint8_t name[UINT8_MAX];
    size_t name_length;

    uint8_t server_start[TLS_SERVER_START];
    size_t server_length;
};

/*
 * `held` is what the client has sent that is not cleared yet. Returns how much of it may go on to
 * the server; the rest is to be shown again, with more. Then look at `fault`.
 */
size_t tls_watch_client(struct tls_watch *watch, struct span held);

/* The server's bytes are never held. It is shown each of them once, while it wants them. */
bool tls_watch_wants_server(const struct tls_watch *watch);
void tls_watch_server(struct tls_watch *watch, struct span bytes);
