/*
 * The life of one CHANNEL_CONNECT: it is judged (route.h), dialled (dial.h) and relayed (relay.h).
 */
#include <errno.h>
#include <stdlib.h>

#include "broker/network/network.h"
#include "broker/network/relay.h"
#include "broker/request.h"

struct tunnel {
    struct relay relay; /* first: see relay_start */
    struct connection *guest;
    struct buffer resource;
    struct request request;
    struct operation operation;
    struct route route;
    struct dial dial;
};

static void dial_done(struct dial *dial);

/* Returns an errno, or REQUEST_DEFERRED. */
static int judge_and_dial(struct tunnel *tunnel)
{
    int status = route_judge(&tunnel->route, &tunnel->operation, &tunnel->relay.seq);
    if (status == 0) {
        tunnel->guest->paused = true;
        dial_start(&tunnel->dial, tunnel->guest->broker->loop, &tunnel->route,
                   !route_has_another(&tunnel->route, &tunnel->operation), dial_done);
    }
    return status > 0 ? status : REQUEST_DEFERRED;
}

static void reply_if_failed(struct connection *guest, int status)
{
    if (status == REQUEST_DEFERRED)
        return;
    request_reply(guest, status);
    connection_wake(guest);
}

static void resume(struct connection *guest)
{
    reply_if_failed(guest, judge_and_dial(guest->state));
}

static void record_failed_dial(struct tunnel *tunnel, const char *failure)
{
    AUTO_JSON cJSON *details = json_new_object();
    json_add_string(details, "error", failure);
    if (tunnel->dial.proxy_status)
        json_add_u64(details, "proxy_status", tunnel->dial.proxy_status);
    dial_release(&tunnel->dial);
    judge_outcome(tunnel->guest->broker, tunnel->relay.seq, details);
}

static void dial_done(struct dial *dial)
{
    struct tunnel *tunnel = CONTAINER_OF(dial, struct tunnel, dial);
    struct connection *guest = tunnel->guest;
    if (guest->broker->ended)
        return;
    if (dial->code == 0) {
        relay_start(&tunnel->relay, guest, dial);
        return;
    }
    /* To the guest EACCES is the gate's refusal, which the host's firewall must not pass for. */
    int code = dial->code == EACCES || dial->code == EPERM ? EHOSTUNREACH : dial->code;
    record_failed_dial(tunnel, dial->failure);
    if (!guest->broker->ended && route_has_another(&tunnel->route, &tunnel->operation))
        code = judge_and_dial(tunnel);
    reply_if_failed(guest, code);
}

static void close_tunnel(struct connection *guest)
{
    AUTO_FREE struct tunnel *tunnel = guest->state;
    if (tunnel->relay.guest)
        relay_close(&tunnel->relay);
    else if (tunnel->dial.loop)
        record_failed_dial(tunnel, "abandoned");
    dial_release(&tunnel->dial);
    route_release(&tunnel->route);
    buffer_release(&tunnel->resource);

    struct network *network = guest->broker->services->network;
    linger_resume(&network->linger);
    if (--network->tunnel_count == 0)
        pipe_pool_close(&network->pipes);
}

static size_t leave_for_relay(struct connection *guest, struct span input)
{
    (void)guest;
    (void)input;
    return 0;
}

static const struct service tunnel_service = {
    .serve = leave_for_relay,
    .resume = resume,
    .close = close_tunnel,
};

const struct relay *network_relay_of(const struct connection *connection)
{
    const struct tunnel *tunnel = connection->state;
    return connection->service == &tunnel_service && tunnel->relay.guest ? &tunnel->relay : NULL;
}

/* An IPv6 address has many spellings, and a reader of receipts looks for RFC 5952's. */
static void put_resource(struct buffer *resource, struct span asked)
{
    struct endpoint endpoint;
    struct error ignored;
    if (endpoint_parse(asked, &endpoint, &ignored) && endpoint.literal.family == AF_INET6)
        endpoint_put(resource, &endpoint);
    else
        buffer_put(resource, asked);
}

int network_accept(struct connection *connection, struct span body)
{
    struct tunnel *tunnel = memory_new(1, sizeof *tunnel);
    put_resource(&tunnel->resource, body);
    struct span resource = buffer_span(&tunnel->resource);
    tunnel->guest = connection;
    tunnel->relay = (struct relay){.route = &tunnel->route, .resource = resource};
    tunnel->request = (struct request){.action = ACTION_NET_CONNECT, .endpoint.text = resource};
    tunnel->operation = (struct operation){"connect", &tunnel->request, 1, .asker = connection};

    connection->service = &tunnel_service;
    connection->state = tunnel;
    connection->broker->services->network->tunnel_count++;
    return judge_and_dial(tunnel);
}
