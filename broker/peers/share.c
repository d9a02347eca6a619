#include "broker/peers/share.h"

#include <stdlib.h>

#include "broker/files/files.h"
#include "broker/network/network.h"
#include "broker/process/child.h"

bool shares_have_room(const struct peers *peers)
{
    size_t live = 0;
    size_t total = 0;
    for (const struct share *each = peers->shares; each; each = each->next) {
        total += each->role != SHARE_PASSED;
        live += each->role != SHARE_PASSED && !each->ended;
    }
    return live < SHARES_MAX_LIVE && total < SHARES_MAX_TOTAL;
}

struct share *share_add(struct peers *peers, enum share_role role, struct terms *terms,
                        const struct party *peer)
{
    struct share *share = memory_new(1, sizeof *share);
    share->next = peers->shares;
    share->peers = peers;
    share->role = role;
    share->terms = TAKE(*terms);
    share->capability = terms_capability(&share->terms);
    share->peer = *peer;
    share->tether.fd = -1;
    peers->shares = share;
    return share;
}

void share_tether(struct share *share, int socket, void (*ready)(struct watch *, uint32_t))
{
    struct broker *broker = share->peers->broker;
    struct error error;
    share->tether = (struct watch){.fd = socket, .ready = ready};
    if (!loop_watch(broker->loop, &share->tether, EPOLLIN, &error))
        broker_fail(broker, &error);
}

bool share_is_live(const struct share *share)
{
    return !capability_has_ended(&share->capability);
}

struct share *share_with_id(const struct peers *peers, const char *id, enum share_role role)
{
    struct share *each = id ? peers->shares : NULL;
    while (each && (each->role != role || strcmp(each->terms.id.text, id) != 0))
        each = each->next;
    return each;
}

struct share *share_of(const struct peers *peers, const struct capability *capability)
{
    struct share *each = peers->shares;
    while (each && &each->capability != capability)
        each = each->next;
    return each;
}

size_t shares_depth_below(const struct peers *peers, const struct capability *source)
{
    const struct share *share = share_of(peers, source);
    return (share ? share->depth : 1) + 1;
}

struct capability *shares_grant_with_id(const struct peers *peers, const char *id)
{
    struct gate *gate = peers->broker->gate;
    for (size_t i = 0; id && i < gate->capability_count; i++) {
        if (strcmp(capability_id_of_grant(i).text, id) == 0)
            return &gate->capabilities[i];
    }
    return NULL;
}

struct capability_id shares_id_of(const struct peers *peers, const struct capability *capability)
{
    const struct share *share = share_of(peers, capability);
    if (share)
        return share->terms.id;
    return capability_id_of_grant((size_t)(capability - peers->broker->gate->capabilities));
}

cJSON *share_describe(const struct share *share)
{
    cJSON *members = json_new_object();
    terms_add(members, &share->terms.id, &share->capability);
    if (share->capability.parent)
        json_add_string(members, "source_id",
                        shares_id_of(share->peers, share->capability.parent).text);
    party_add(members, share->role == SHARE_HELD ? "delegator" : "holder", &share->peer);
    party_add(members, "issuer", &share->issuer);
    json_add_u64(members, "depth", share->depth);
    return members;
}

/* Keeps in `best` whichever comes nearer, and on a tie the one that it had. */
static void consider(const struct capability *candidate, const struct capability *wanted,
                     const struct capability **best, enum reason *why)
{
    if (candidate->class != wanted->class || *why == REASON_ALLOWED)
        return;
    enum reason reason = capability_check_live(candidate, clock_monotonic());
    if (!scope_holds(wanted->class, candidate->scope, span_of_string(wanted->scope)))
        reason = REASON_OUTSIDE_SCOPE;
    else if (reason == REASON_ALLOWED && (wanted->rights & ~candidate->rights))
        reason = REASON_MISSING_RIGHT;
    if (!*best || *why == REASON_OUTSIDE_SCOPE || reason == REASON_ALLOWED ||
        reason == REASON_MISSING_RIGHT) {
        *best = candidate;
        *why = reason;
    }
}

enum reason shares_choose(const struct peers *peers, enum capability_class class, struct span scope,
                          unsigned rights, const struct capability **found)
{
    AUTO_FREE char *text = span_to_string(scope);
    const struct capability wanted = {.class = class, .scope = text, .rights = rights};
    const struct gate *gate = peers->broker->gate;
    enum reason why = REASON_NOT_GRANTED;
    *found = NULL;
    if (!text)
        return REASON_MALFORMED_RESOURCE;
    for (size_t i = 0; i < gate->capability_count; i++)
        consider(&gate->capabilities[i], &wanted, found, &why);
    for (const struct share *each = peers->shares; each; each = each->next) {
        if (each->role == SHARE_HELD)
            consider(&each->capability, &wanted, found, &why);
    }
    return why;
}

/* Both the holder and whoever handed it on keep a record of it. */
static void tell_of_end(const struct share *share, const char *cause)
{
    AUTO_JSON cJSON *notice = packet_new_head("ended");
    json_add_string(notice, "capability_id", share->terms.id.text);
    json_add_string(notice, "cause", cause);
    packet_tell(share->tether.fd, notice);
    const struct share *source = share_of(share->peers, share->capability.parent);
    if (source && !source->ended)
        packet_tell(source->tether.fd, notice);
}

static void end_one(struct share *share, const char *cause, const char *by)
{
    if (share->ended)
        return;
    share->ended = true;
    if (strcmp(cause, CAUSE_EXPIRED) == 0)
        share->capability.expires = 0;
    else if (share_is_live(share))
        share->capability.revoked = true;

    AUTO_JSON cJSON *details = share_describe(share);
    json_add_string(details, "cause", cause);
    if (by)
        json_add_string(details, "by", by);
    judge_lifecycle(share->peers->broker, "capability_ended", details);
    if (share->role == SHARE_LENT)
        tell_of_end(share, cause);

    struct loop *loop = share->peers->broker->loop;
    loop_disarm(loop, &share->timer);
    loop_unwatch(loop, &share->tether);
    fd_release(&share->tether.fd);
    holder_release(&share->holder);
}

/*
 * A folder's connection checks each message, so it can stay to give refusals their receipts, unless
 * a reply is still on its way.
 */
static bool must_close(const struct connection *connection)
{
    return (capability_has_ended(connection->opened_under) ||
            capability_has_ended(connection->address_grant)) &&
           (!files_is_mount(connection) || connection->output.length > 0);
}

void shares_sweep(struct peers *peers)
{
    for (struct share *each = peers->shares; each; each = each->next) {
        enum reason reason = capability_check_live(&each->capability, clock_monotonic());
        if (each->role != SHARE_HELD && reason != REASON_ALLOWED)
            end_one(each, reason == REASON_EXPIRED ? CAUSE_EXPIRED : CAUSE_SOURCE_ENDED, NULL);
    }
    children_check(peers->broker);
    connections_drop_where(peers->broker, must_close);
    partings_sweep(&peers->broker->services->network->partings);
    children_await_revoked(peers->broker);
}

void share_end(struct share *share, const char *cause, const char *by)
{
    end_one(share, cause, by);
    shares_sweep(share->peers);
}

void shares_stop(struct peers *peers)
{
    if (!peers->broker)
        return;
    loop_disarm(peers->broker->loop, &peers->expiry);
    for (struct share *each = peers->shares; each; each = each->next) {
        const char *cause = each->role == SHARE_HELD ? CAUSE_HOLDER_GONE : CAUSE_SOURCE_ENDED;
        end_one(each, each->role == SHARE_LENT ? CAUSE_ISSUER_GONE : cause, NULL);
        /* One that had ended may have been refused too often since. */
        loop_disarm(peers->broker->loop, &each->timer);
    }
}

void shares_release(struct peers *peers)
{
    while (peers->shares) {
        struct share *share = peers->shares;
        peers->shares = share->next;
        terms_release(&share->terms);
        free(share);
    }
}
