/* One transfer, through libcurl. Each runs on a thread of its own, which may block. */
#pragma once

#include "support/buffer.h"

struct order {
    int stream;
    int server;        /* an O_PATH descriptor of the server's Unix socket, or -1 */
    char *secret_line; /* may be empty */
};

/* Call once, before any thread starts. */
MUST_CHECK bool fetch_prepare(void);

/* Reads the request from the order's stream, and writes the reply there. */
void fetch(const struct order *order);
