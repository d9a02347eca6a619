/* One document from a web server, through rvm-fetch, in bounded time. */
#pragma once

#include "support/sink.h"

/* How long a server may be silent, by $RVM_REGISTRY_TIMEOUT, in nanoseconds. */
MUST_CHECK bool download_patience(uint64_t *patience, struct error *error);

/*
 * Gives the document to `sink`, which ends it by failing. One that the server lacks is
 * ERROR_NOT_FOUND. A server that is silent, or merely trickles, is ERROR_NETWORK.
 */
MUST_CHECK bool download(const char *url, uint64_t patience, struct sink sink, struct error *error);
