#include "guest/linux/net/relay.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "guest/linux/host.h"

#define CHUNK (128 * KIB)

struct end {
    struct watch watch;
    struct relay *relay;
    struct buffer unsent; /* to this end */
    bool has_finished;    /* nothing more comes from it */
    bool is_deaf;         /* nothing more goes to it */
    bool was_shut;        /* because init has half-closed it */
};

struct relay {
    struct end agent;
    struct end host;
    enum relay_kind kind;
    bool was_reset; /* by the host */
    struct relay *next;
};

static struct relay *relays;
static uint64_t bytes_sent;
static uint8_t chunk[CHUNK];

static void destroy(struct relay *relay)
{
    struct relay **link = &relays;
    while (*link != relay)
        link = &(*link)->next;
    *link = relay->next;
    if (relay->was_reset)
        setsockopt(relay->agent.watch.fd, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = true},
                   sizeof(struct linger));
    watch_close(&relay->agent.watch);
    watch_close(&relay->host.watch);
    buffer_release(&relay->agent.unsent);
    buffer_release(&relay->host.unsent);
    free(relay);
}

/* Only an attempt to send tells a peer that has closed from one that has half-closed. */
static bool listens(const struct end *end)
{
    return send(end->watch.fd, "", 0, 0) == 0 || errno == EAGAIN;
}

/* Sends what it can, and keeps the rest. An end that keeps up holds no memory. */
static void pass_on(struct end *to, struct span bytes)
{
    ssize_t count = write(to->watch.fd, bytes.data, bytes.length);
    to->is_deaf = count < 0 && errno != EAGAIN;
    size_t sent = count > 0 ? (size_t)count : 0;
    bytes_sent += to == &to->relay->host ? sent : 0;
    AUTO_BUFFER struct buffer earlier = TAKE(to->unsent);
    if (!to->is_deaf && sent < bytes.length)
        buffer_put(&to->unsent, span_of(bytes.data + sent, bytes.length - sent));
}

static void pass_on_end(struct end *from, struct end *to, bool is_clean)
{
    struct relay *relay = from->relay;
    from->has_finished = true;
    if (from == &relay->host && (!is_clean || (!from->was_shut && !listens(from)))) {
        relay->was_reset = relay->kind == RELAY_TUNNEL;
        from->is_deaf = true;
    } else if (is_clean) {
        shutdown(to->watch.fd, SHUT_WR);
        to->was_shut = true;
        /* If the agent has closed, its reset follows this acknowledgement, and frees the place. */
        setsockopt(from->watch.fd, IPPROTO_TCP, TCP_QUICKACK, &(int){true}, sizeof(int));
    }
    to->is_deaf = true;
}

static void carry(struct end *from, struct end *to)
{
    if (to->unsent.length)
        pass_on(to, buffer_span(&to->unsent));
    if (to->unsent.length || to->is_deaf)
        return;
    ssize_t count = read(from->watch.fd, chunk, sizeof chunk);
    if (count > 0)
        pass_on(to, span_of(chunk, (size_t)count));
    else if (count == 0 || errno != EAGAIN)
        pass_on_end(from, to, count == 0);
}

static void on_flushed(struct watch *watch, uint32_t events)
{
    (void)events;
    destroy(CONTAINER_OF(watch, struct end, watch)->relay);
}

static void finish(struct relay *relay)
{
    struct watch *agent = &relay->agent.watch;
    if (!relay->was_reset) {
        /* Closing with bytes unread would be a reset, and lose what the agent has yet to get. */
        while (read(agent->fd, chunk, sizeof chunk) > 0) {
        }
        destroy(relay);
        return;
    }
    /* So would this reset. With this mark, the socket is writable once it has sent everything. */
    watch_close(&relay->host.watch);
    setsockopt(agent->fd, IPPROTO_TCP, TCP_NOTSENT_LOWAT, &(int){1}, sizeof(int));
    agent->ready = on_flushed;
    watch_for(agent, EPOLLOUT);
}

static void await(struct end *end, const struct end *other)
{
    uint32_t events = end->unsent.length ? EPOLLOUT : 0;
    /* Its close would change no level that its half-close has not, so it is heard as an edge. */
    if (end->has_finished && !end->is_deaf)
        events |= EPOLLRDHUP | EPOLLET;
    else if (!other->is_deaf && !other->unsent.length)
        events |= EPOLLIN;
    watch_for(&end->watch, events);
}

static void on_ready(struct watch *watch, uint32_t events)
{
    struct end *end = CONTAINER_OF(watch, struct end, watch);
    struct end *other = end == &end->relay->host ? &end->relay->agent : &end->relay->host;
    if (end->unsent.length)
        carry(other, end);
    if (events != EPOLLOUT)
        carry(end, other);
    if (end->has_finished && !end->is_deaf && !listens(end)) {
        end->is_deaf = true;
        buffer_release(&end->unsent);
    }
    if (end->is_deaf && other->is_deaf) {
        finish(end->relay);
        return;
    }
    await(end, other);
    await(other, end);
}

void relay_start(int agent, int host, enum relay_kind kind)
{
    host_set_blocking(host, false);
    /* The agent's own socket has already gathered small writes, if it wants that. */
    setsockopt(agent, IPPROTO_TCP, TCP_NODELAY, &(int){true}, sizeof(int));
    struct relay *relay = memory_new(1, sizeof *relay);
    *relay = (struct relay){
        .agent = {{.fd = agent, .ready = on_ready}, .relay = relay},
        .host = {{.fd = host, .ready = on_ready}, .relay = relay},
        .kind = kind,
        .next = relays,
    };
    relays = relay;
    await(&relay->agent, &relay->host);
    await(&relay->host, &relay->agent);
}

size_t relays_connection_count(void)
{
    size_t count = 0;
    for (const struct relay *relay = relays; relay; relay = relay->next)
        count += relay->host.watch.fd >= 0;
    return count;
}

bool relays_are_sending(void)
{
    for (const struct relay *relay = relays; relay; relay = relay->next) {
        if (!relay->host.is_deaf)
            return true;
    }
    return false;
}

uint64_t relays_bytes_sent(void)
{
    return bytes_sent;
}

void relays_reset(void)
{
    while (relays) {
        relays->was_reset = true;
        destroy(relays);
    }
}
