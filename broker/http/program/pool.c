#include "broker/http/program/pool.h"

#include <poll.h>
#include <pthread.h>

#include "support/base.h"

#define MAX_IDLE_POOLS 8

static struct {
    pthread_mutex_t lock;
    struct pool pools[MAX_IDLE_POOLS];
    size_t count;
} idle = {.lock = PTHREAD_MUTEX_INITIALIZER};

static bool take_idle(struct pool *pool)
{
    pthread_mutex_lock(&idle.lock);
    bool any = idle.count > 0;
    if (any)
        *pool = idle.pools[--idle.count];
    pthread_mutex_unlock(&idle.lock);
    return any;
}

/*
 * A server that speaks unasked is most likely taking leave. libcurl takes those bytes, even TLS's
 * close_notify, for a sign of life, and counts on sending the request again, which we forbid.
 */
static bool is_quiet(curl_socket_t socket)
{
    return poll(&(struct pollfd){.fd = socket, .events = POLLIN}, 1, 0) == 0;
}

struct pool pool_take(void)
{
    for (struct pool pool; take_idle(&pool); curl_multi_cleanup(pool.multi)) {
        if (is_quiet(pool.kept))
            return pool;
    }
    CURLM *multi = curl_multi_init();
    INVARIANT(multi && curl_multi_setopt(multi, CURLMOPT_MAXCONNECTS, 1L) == CURLM_OK);
    return (struct pool){multi, CURL_SOCKET_BAD};
}

void pool_return(struct pool pool)
{
    pthread_mutex_lock(&idle.lock);
    bool is_kept = pool.kept != CURL_SOCKET_BAD && idle.count < MAX_IDLE_POOLS;
    if (is_kept)
        idle.pools[idle.count++] = pool;
    pthread_mutex_unlock(&idle.lock);
    if (!is_kept)
        curl_multi_cleanup(pool.multi);
}
