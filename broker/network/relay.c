#include "broker/network/relay.h"

#include <errno.h>
#include <fcntl.h>

#include "broker/network/network.h"
#include "support/clock.h"

static void note_ending(struct relay *relay, const char *ending)
{
    if (!relay->ending)
        relay->ending = ending;
}

/* Records the refusal of what an open tunnel was about to do, and ends it. */
static void cut(struct relay *relay, const char *name, const struct decision *by_bytes)
{
    struct broker *broker = relay->guest->broker;
    struct request request = {relay->route->capability, ACTION_NET_CONNECT,
                              .excluded = by_bytes ? REASON_ALLOWED : REASON_SERVER_NAME,
                              .endpoint.text = relay->resource};
    AUTO_JSON cJSON *details = json_new_object();
    json_add_u64(details, "tunnel_seq", relay->seq);
    if (!by_bytes)
        json_add_string(details, "fault", relay->tls.fault);
    if (!by_bytes && relay->tls.name_length > 0)
        witness_add_name(details, "server_name", span_of(relay->tls.name, relay->tls.name_length));
    struct operation operation = {name, &request, 1, .details = details};
    struct decision decision = by_bytes ? *by_bytes : judge_ask(broker, &operation);
    INVARIANT(judge_settle(broker, &operation, &decision, NULL) != 0);
    relay->ending = "refused";
    relay->is_cut = true;
}

/* The receiver has gone. What it said before that is still passed on. */
static void abandon(struct relay *relay, struct direction *direction)
{
    flow_release(&direction->flow);
    direction->is_over = true;
    if (direction == &relay->out) {
        shutdown(direction->flow.from, SHUT_RD);
        note_ending(relay, "server_reset");
    } else {
        note_ending(relay, "agent_closed");
    }
}

static void drain(struct relay *relay, struct direction *direction)
{
    if (!flow_drain(&direction->flow))
        abandon(relay, direction);
}

/* Says how much of what has just been copied may go on. */
static void clear(struct relay *relay, struct direction *direction)
{
    struct flow *flow = &direction->flow;
    struct span copied = buffer_span(&flow->copied);
    if (direction == &relay->out) {
        flow->cleared = tls_watch_client(&relay->tls, copied);
        if (relay->tls.fault)
            cut(relay, "handshake", NULL);
        return;
    }
    flow->cleared = copied.length;
    if (tls_watch_wants_server(&relay->tls))
        tls_watch_server(&relay->tls, copied);
    if (relay->tls.is_done)
        relay->out.flow.cleared = relay->out.flow.copied.length;
}

static void pass_end(struct relay *relay, struct direction *direction)
{
    struct flow *flow = &direction->flow;
    /* Bytes that were too few to be told from TLS. The end is read again once they are sent. */
    if (flow->copied.length > 0 && !relay->tls.is_tls) {
        flow->cleared = flow->copied.length;
        return;
    }
    flow_release(flow);
    shutdown(flow->to, SHUT_WR);
    direction->is_over = true;
}

/* Under a rate, little enough that each direction of each tunnel has a turn in every second. */
static size_t turn_size(const struct broker *broker)
{
    uint64_t rate = broker->gate->quotas.limits[QUOTA_NET_BYTES][PERIOD_SECOND];
    size_t share = rate / (2 * broker->services->network->tunnel_count);
    return size_min(share, FLOW_WINDOW) ?: 1;
}

static void slow_or_cut(struct relay *relay, const struct direction *direction,
                        const struct decision *refusal, uint64_t now)
{
    struct broker *broker = relay->guest->broker;
    uint64_t refill = quotas_refill_time(&broker->gate->quotas, QUOTA_NET_BYTES, now);
    if (refusal->reason == REASON_NET_QUOTA && refill) {
        relay->is_slowed = true;
        loop_arm(broker->loop, &relay->refill, refill);
    } else {
        cut(relay, direction->name, refusal);
    }
}

/* Bytes count against the quota as they are taken from their sender. Closing is always allowed. */
static void fill(struct relay *relay, struct direction *direction)
{
    struct broker *broker = relay->guest->broker;
    struct flow *flow = &direction->flow;
    uint64_t now = clock_monotonic();
    struct decision decision =
        route_decide_bytes(relay->route, broker->gate, turn_size(broker), now);
    bool is_allowed = decision.verdict == VERDICT_ALLOW;
    bool is_out = direction == &relay->out;
    bool must_be_seen = is_out ? !relay->tls.is_done : tls_watch_wants_server(&relay->tls);
    ssize_t count = is_allowed ? flow_fill(flow, decision.amount, must_be_seen) : flow_peek(flow);
    if (count > 0 && !is_allowed) {
        slow_or_cut(relay, direction, &decision, now);
    } else if (count > 0) {
        decision.amount = (uint64_t)count;
        gate_commit(broker->gate, &decision, now);
        if (flow->copied.length > 0)
            clear(relay, direction);
    } else if (count == 0 || errno != EAGAIN) {
        if (count < 0)
            note_ending(relay, is_out ? "agent_closed" : "server_reset");
        /* Both ways end at once, which is how the channel says that it was a reset. */
        if (count < 0 && !is_out)
            abandon(relay, &relay->out);
        pass_end(relay, direction);
    }
}

/* What waited in the window was paid for, but its capability may have been revoked since. */
static void drain_old(struct relay *relay, struct direction *direction)
{
    struct decision decision =
        route_decide_bytes(relay->route, relay->guest->broker->gate, 0, clock_monotonic());
    if (decision.verdict == VERDICT_ALLOW)
        drain(relay, direction);
    else
        cut(relay, direction->name, &decision);
}

static bool may_fill(const struct relay *relay, const struct direction *direction)
{
    return !relay->is_cut && !relay->is_slowed && !direction->is_over &&
           !flow_is_waiting(&direction->flow);
}

/* One window a turn, so that a fast tunnel starves nothing. Early bytes raise no event. */
static void advance(struct relay *relay, struct direction *direction, bool readable, bool writable)
{
    if (writable && !relay->is_cut && flow_is_waiting(&direction->flow))
        drain_old(relay, direction);
    while ((TAKE(readable) || direction->flow.early.length > 0) && may_fill(relay, direction)) {
        fill(relay, direction);
        if (!relay->is_cut)
            drain(relay, direction);
    }
}

static uint32_t events_of(const struct relay *relay, const struct direction *sent,
                          const struct direction *received)
{
    return (may_fill(relay, sent) ? EPOLLIN : 0) |
           (flow_is_waiting(&received->flow) ? EPOLLOUT : 0);
}

static void await(struct relay *relay)
{
    struct connection *guest = relay->guest;
    struct broker *broker = guest->broker;
    if (broker->ended) {
        loop_unwatch(broker->loop, &relay->server);
        return;
    }
    if (relay->is_cut || (relay->out.is_over && relay->in.is_over)) {
        connection_drop(guest);
        return;
    }
    /* A guest that has half-closed is not read, but its going away must still be heard. */
    uint32_t hang_up = relay->in.is_over ? 0 : EPOLLHUP;
    struct error error;
    if (!loop_watch(broker->loop, &guest->watch,
                    events_of(relay, &relay->out, &relay->in) | hang_up, &error) ||
        !loop_watch(broker->loop, &relay->server, events_of(relay, &relay->in, &relay->out),
                    &error))
        broker_fail(broker, &error);
}

static void serve(struct relay *relay, struct direction *sent, struct direction *received,
                  uint32_t events)
{
    bool has_ended = events & (EPOLLHUP | EPOLLERR);
    if (!relay->guest->broker->ended) {
        advance(relay, received, false, has_ended || (events & EPOLLOUT));
        advance(relay, sent, has_ended || (events & EPOLLIN), false);
    }
    await(relay);
}

static void guest_ready(struct watch *watch, uint32_t events)
{
    struct relay *relay = CONTAINER_OF(watch, struct connection, watch)->state;
    if ((events & EPOLLHUP) && !relay->in.is_over)
        abandon(relay, &relay->in);
    serve(relay, &relay->out, &relay->in, events);
}

static void server_ready(struct watch *watch, uint32_t events)
{
    struct relay *relay = CONTAINER_OF(watch, struct relay, server);
    serve(relay, &relay->in, &relay->out, events);
}

static void rate_refilled(struct timer *timer)
{
    struct relay *relay = CONTAINER_OF(timer, struct relay, refill);
    relay->is_slowed = false;
    serve(relay, &relay->out, &relay->in, 0);
}

void relay_start(struct relay *relay, struct connection *guest, struct dial *dial)
{
    struct pipe_pool *pool = &guest->broker->services->network->pipes;
    int near = guest->watch.fd;
    int far = fd_take(&dial->socket.fd);
    relay->guest = guest;
    relay->server = (struct watch){.fd = far, .ready = server_ready};
    relay->refill.expired = rate_refilled;
    relay->tls.endpoint = &relay->route->endpoint;
    relay->out = (struct direction){"send", .flow = {near, far, pool, TAKE(guest->input)}};
    relay->in = (struct direction){"receive", .flow = {far, near, pool, TAKE(dial->bytes)}};
    guest->watch.ready = guest_ready;

    /* splice has no flag that keeps a write to a socket from waiting. */
    INVARIANT(fcntl(near, F_SETFL, O_NONBLOCK) == 0);
    setsockopt(near, SOL_SOCKET, SO_SNDBUF, &(int){FLOW_WINDOW}, sizeof(int));

    /* The reply is the first thing sent on this socket, so there is room for it. */
    struct channel_reply reply = {0};
    if (send(near, &reply, sizeof reply, MSG_NOSIGNAL) != sizeof reply)
        abandon(relay, &relay->in);
    serve(relay, &relay->out, &relay->in, 0);
}

void relay_close(struct relay *relay)
{
    struct broker *broker = relay->guest->broker;
    bool is_whole = relay->out.is_over && relay->in.is_over;
    const struct route *route = relay->route;
    if (!is_whole &&
        (capability_has_ended(route->capability) || capability_has_ended(route->address_grant))) {
        note_ending(relay, "capability_ended");
        relay->is_cut = true;
    }
    loop_disarm(broker->loop, &relay->refill);
    loop_unwatch(broker->loop, &relay->server);
    if (relay->is_cut)
        socket_reset(&relay->server.fd);
    else
        partings_add(&broker->services->network->partings, broker->loop, fd_take(&relay->server.fd),
                     route);
    flow_release(&relay->out.flow);
    flow_release(&relay->in.flow);

    note_ending(relay, is_whole ? "closed" : "run_ended");
    AUTO_JSON cJSON *details = json_new_object();
    json_add_u64(details, "bytes_sent", relay->out.flow.delivered);
    json_add_u64(details, "bytes_received", relay->in.flow.delivered);
    json_add_string(details, "ended", relay->ending);
    json_add_bool(details, "tls", relay->tls.is_tls);
    if (relay->tls.has_encrypted_hello)
        json_add_bool(details, "encrypted_hello", true);
    judge_outcome(broker, relay->seq, details);
}
