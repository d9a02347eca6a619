/* The issuer's side: deriving a link for a holder, and serving that holder's guest. */
#include <errno.h>

#include "broker/peers/share.h"
#include "broker/request.h"

/* Beside the guest's own BROKER_MAX_CONNECTIONS: under one capability, and under all together. */
#define MAX_CONNECTIONS_EACH 32
#define MAX_CONNECTIONS 128

static struct share *share_for(const struct holder *holder)
{
    return CONTAINER_OF(holder, struct share, holder);
}

static void name_holder(cJSON *details, const struct holder *holder)
{
    const struct share *share = share_for(holder);
    party_add(details, "holder", &share->peer);
    json_add_string(details, "capability_id", share->terms.id.text);
}

/* The receipt's own connection is in use, so it only stops here, and the timer closes it. */
static void count_receipt(const struct holder *holder, bool is_refusal)
{
    struct share *share = share_for(holder);
    struct broker *broker = share->peers->broker;
    if (is_refusal)
        allowance_spend(&share->allowance);
    if (allowance_is_spent(&share->allowance))
        share->overdrawn = CAUSE_REFUSALS;
    else if (!peers_have_evidence_room(share->peers))
        share->overdrawn = CAUSE_EVIDENCE;
    else
        return;
    if (broker->serving && broker->serving->delegated == &share->capability)
        broker->serving->unfinished = true;
    loop_arm(broker->loop, &share->timer, 0);
}

/* The other partition for whose guest this is decided, or NULL. */
static const struct holder *holder_of(const struct broker *broker,
                                      const struct operation *operation)
{
    const struct connection *asker = operation->asker ? operation->asker : broker->serving;
    const struct capability *capability =
        asker && asker->delegated ? asker->delegated : operation->requests[0].capability;
    return capability ? capability->holder : NULL;
}

void peers_name_asker(const struct broker *broker, const struct operation *operation,
                      cJSON *details)
{
    const struct holder *holder = holder_of(broker, operation);
    if (holder)
        name_holder(details, holder);
}

bool peers_bear_decision(const struct broker *broker, const struct operation *operation,
                         bool is_refusal)
{
    const struct holder *holder = holder_of(broker, operation);
    if (holder)
        count_receipt(holder, is_refusal);
    /* The inbox keeps the count for a sender. */
    return holder || operation->requests[0].action == ACTION_MESSAGE_RECEIVE;
}

void peers_expel(struct connection *connection, const char *why)
{
    AUTO_JSON cJSON *details = json_new_object();
    name_holder(details, connection->delegated->holder);
    json_add_string(details, "message", why);
    judge_lifecycle(connection->broker, "holder_violation", details);
    count_receipt(connection->delegated->holder, true);
    buffer_truncate(&connection->output, 0);
    connection->closing = true;
}

static bool is_overdrawn(const struct connection *connection)
{
    return connection->delegated && share_for(connection->delegated->holder)->overdrawn;
}

static void on_timer(struct timer *timer)
{
    struct share *share = CONTAINER_OF(timer, struct share, timer);
    share_end(share, share->overdrawn ?: CAUSE_EXPIRED, NULL);
    connections_drop_where(share->peers->broker, is_overdrawn);
}

static bool has_outlived(const struct connection *connection)
{
    return connection->delegated && share_for(connection->delegated->holder)->ended;
}

static bool has_room_for_guest(const struct share *share)
{
    struct broker *broker = share->peers->broker;
    if (broker->delegated_count >= MAX_CONNECTIONS)
        connections_drop_where(broker, has_outlived);
    size_t own = 0;
    for (const struct connection *each = broker->connections; each; each = each->next)
        own += each->delegated == &share->capability;
    return own < MAX_CONNECTIONS_EACH && broker->delegated_count < MAX_CONNECTIONS;
}

static void on_tether(struct watch *watch, uint32_t events)
{
    (void)events;
    struct share *share = CONTAINER_OF(watch, struct share, tether);
    AUTO_PACKET struct packet packet = {0};
    int status = packet_receive(watch->fd, &packet);
    if (status == EAGAIN)
        return;
    AUTO_FD int guest = packet_take_fd(&packet, 0);
    if (status || !json_string_is(packet.head, "type", "connection") ||
        packet.body.length > request_service.input_limit)
        share_end(share, CAUSE_HOLDER_GONE, NULL);
    else if (guest >= 0 && has_room_for_guest(share))
        connection_open_delegated(share->peers->broker, fd_take(&guest), &request_service,
                                  &share->capability, buffer_span(&packet.body));
    else if (guest >= 0)
        request_turn_away(guest, EMFILE);
}

/* The capability `id`, if `delegator` has it. */
static const struct capability *find_source(const struct peers *peers, const char *id,
                                            const struct party *delegator)
{
    if (party_equal(delegator, &peers->self))
        return shares_grant_with_id(peers, id);
    const struct share *source = share_with_id(peers, id, SHARE_LENT);
    return source && party_equal(&source->peer, delegator) ? &source->capability : NULL;
}

static struct share *lend(struct peers *peers, struct terms *terms, const struct capability *link,
                          const struct party *to, struct holder *holder)
{
    struct share *share = share_add(peers, SHARE_LENT, terms, to);
    share->capability = *link;
    share->capability.holder = &share->holder;
    share->holder = TAKE(*holder);
    share->issuer = peers->self;
    share->depth = shares_depth_below(peers, link->parent);
    share->timer.expired = on_timer;
    if (link->expires != CAPABILITY_NEVER_EXPIRES)
        loop_arm(peers->broker->loop, &share->timer, link->expires);
    return share;
}

/* Answers the holder, whose connection becomes the tether, and tells whoever handed it on. */
static void announce(struct share *share, int *socket)
{
    AUTO_JSON cJSON *description = share_describe(share);
    if (!judge_lifecycle(share->peers->broker, "capability_derived", description))
        return;
    json_add_string(description, "type", "derived");
    const struct share *source = share_of(share->peers, share->capability.parent);
    if (source)
        packet_tell(source->tether.fd, description);
    packet_tell(*socket, description);
    share_tether(share, fd_take(socket), on_tether);
}

void answer_claim(struct peers *peers, const struct party *from, struct control_request *request)
{
    const cJSON *head = request->packet.head;
    const struct gate *gate = peers->broker->gate;
    AUTO_TERMS struct terms terms = {0};
    struct party delegator;
    const struct capability *source = NULL;
    AUTO_FD int agent = packet_take_fd(&request->packet, 0);
    if (!peers_check_evidence_room(peers, request->socket))
        return;
    if (terms_get(head, &terms) && party_get(head, "delegator", &delegator) &&
        !share_with_id(peers, terms.id.text, SHARE_LENT))
        source = find_source(peers, json_get_string(head, "source_id"), &delegator);
    if (!source) {
        control_refuse(request->socket, EINVAL, "%s has issued no such capability",
                       peers->self.name);
        return;
    }

    struct capability link = capability_derive(source, terms.scope, terms.rights, terms.expires);
    enum reason reason =
        terms.class != source->class ? REASON_CHAIN_WIDENED
                                     : capability_prove(&link, gate->grants, &gate->launch,
                                                        clock_monotonic());
    AUTO_HOLDER struct holder holder = {0};
    struct error error;
    if (reason != REASON_ALLOWED)
        control_refuse(request->socket, EACCES, "%s refuses the chain (%s): %s", peers->self.name,
                       reason_name(reason), reason_meaning(reason));
    else if (!shares_have_room(peers))
        control_refuse(request->socket, ENOSPC,
                       "%s has handed over as many capabilities as it may; revoke some",
                       peers->self.name);
    else if (!holder_read(&holder, agent, &error))
        control_refuse(request->socket, EINVAL, "%s", error.text);
    else
        announce(lend(peers, &terms, &link, from, &holder), &request->socket);
}
