#include "broker/network/lookup.h"

#include <fcntl.h>
#include <netdb.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "support/clock.h"
#include "support/thread.h"

#define MAX_THREADS 16
#define TIME_LIMIT (20 * SECOND)
#define QUEUE_INTERVAL (10 * MILLISECOND)

/*
 * getaddrinfo cannot be interrupted, so a thread may outlive its lookup and the broker. It owns its
 * question, answers through a pipe, and is never joined. This count is all that it shares.
 */
static atomic_uint thread_count;

struct question {
    char name[ENDPOINT_MAX_HOST + 1];
    int pipe;
};

static void add_address(struct addresses *addresses, const struct sockaddr *address)
{
    const struct sockaddr_in *ipv4 = (const struct sockaddr_in *)address;
    const struct sockaddr_in6 *ipv6 = (const struct sockaddr_in6 *)address;
    if (addresses->count < LOOKUP_MAX_ADDRESSES)
        addresses->items[addresses->count++] = address->sa_family == AF_INET
                                                   ? ip_from_bytes(AF_INET, &ipv4->sin_addr)
                                                   : ip_from_bytes(AF_INET6, &ipv6->sin6_addr);
}

/*
 * The list comes in the order of RFC 6724, with what the host has no route to at its end. The two
 * families then take turns (RFC 8305), so that a broken one costs a single attempt.
 */
static struct addresses interleave(const struct addrinfo *list)
{
    struct addresses preferred = {0};
    struct addresses others = {0};
    for (const struct addrinfo *each = list; each; each = each->ai_next)
        add_address(each->ai_family == list->ai_family ? &preferred : &others, each->ai_addr);

    struct addresses all = {0};
    for (size_t i = 0; i < LOOKUP_MAX_ADDRESSES; i++) {
        if (i < preferred.count && all.count < LOOKUP_MAX_ADDRESSES)
            all.items[all.count++] = preferred.items[i];
        if (i < others.count && all.count < LOOKUP_MAX_ADDRESSES)
            all.items[all.count++] = others.items[i];
    }
    return all;
}

static void *answer_question(void *argument)
{
    AUTO_FREE struct question *question = argument;
    struct addrinfo *list;
    if (getaddrinfo(question->name, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &list) ==
        0) {
        struct addresses found = interleave(list);
        freeaddrinfo(list);
        /* It fails only if the lookup has ended. */
        ssize_t ignored = write(question->pipe, &found, sizeof found);
        (void)ignored;
    }
    close(question->pipe);
    thread_count--;
    return NULL;
}

void lookup_cancel(struct lookup *lookup)
{
    struct loop *loop = TAKE(lookup->loop);
    if (!loop)
        return;
    loop_disarm(loop, &lookup->timer);
    loop_unwatch(loop, &lookup->answer);
    fd_release(&lookup->answer.fd);
}

static void finish(struct lookup *lookup, const char *failure)
{
    lookup_cancel(lookup);
    lookup->failure = failure;
    lookup->done(lookup);
}

static void answer_ready(struct watch *watch, uint32_t events)
{
    (void)events;
    struct lookup *lookup = CONTAINER_OF(watch, struct lookup, answer);
    bool is_found = read(watch->fd, &lookup->found, sizeof lookup->found) > 0;
    finish(lookup, is_found ? NULL : "unresolved");
}

static bool start_thread(struct lookup *lookup)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return false;
    lookup->answer.fd = ends[0];
    struct question *question = memory_new(1, sizeof *question);
    memcpy(question->name, lookup->name, sizeof question->name);
    question->pipe = ends[1];

    struct error ignored;
    pthread_t thread;
    if (!loop_watch(lookup->loop, &lookup->answer, EPOLLIN, &ignored) ||
        !thread_start(&thread, answer_question, question)) {
        close(question->pipe);
        free(question);
        return false;
    }
    thread_count++;
    pthread_detach(thread);
    return true;
}

static void timer_expired(struct timer *timer)
{
    struct lookup *lookup = CONTAINER_OF(timer, struct lookup, timer);
    uint64_t now = clock_monotonic();
    if (now >= lookup->deadline)
        finish(lookup, "resolver_timeout");
    else if (thread_count >= MAX_THREADS)
        loop_arm(lookup->loop, timer, now + QUEUE_INTERVAL);
    else if (start_thread(lookup))
        loop_arm(lookup->loop, timer, lookup->deadline);
    else
        finish(lookup, "resolver_unavailable");
}

void lookup_start(struct lookup *lookup, struct loop *loop, const char *name,
                  void (*done)(struct lookup *lookup))
{
    *lookup = (struct lookup){
        .loop = loop,
        .done = done,
        .deadline = clock_monotonic() + TIME_LIMIT,
        .timer.expired = timer_expired,
        .answer = {.fd = -1, .ready = answer_ready},
    };
    snprintf(lookup->name, sizeof lookup->name, "%s", name);
    loop_arm(loop, &lookup->timer, 0);
}
