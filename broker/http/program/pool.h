/* Connections that are kept between transfers. Any thread may call these. */
#pragma once

#include <curl/curl.h>

/* A multi handle keeps one connection open, and serves one thread at a time. */
struct pool {
    CURLM *multi;
    curl_socket_t kept; /* CURL_SOCKET_BAD if there is none to use again */
};

/* One whose connection seems alive, or else a new one. */
struct pool pool_take(void);

/* Keeps it for a later transfer, or frees it. */
void pool_return(struct pool pool);
