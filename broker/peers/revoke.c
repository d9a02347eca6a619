/*
 * Revoking, for the guest, the operator and a holder's supervisor. Only the issuer can stop a
 * capability's bytes, so nobody is told that it is done before the issuer has said so.
 */
#include <errno.h>

#include "broker/peers/errand.h"
#include "broker/peers/share.h"

/* A lifecycle receipt's `by`. */
#define BY_AGENT "agent"
#define BY_OPERATOR "operator"
#define BY_HOLDER "holder"

static bool is_spelled(const struct capability *capability, const char *text, bool knows_host)
{
    AUTO_FREE char *whole = terms_text(capability);
    AUTO_FREE char *bare = string_format("%s=%s", class_name(capability->class), capability->scope);
    AUTO_BUFFER struct buffer given = {0};
    grant_put(&given, capability->grant);
    AUTO_FREE char *read_only = string_format("%s:ro", text);
    return strcmp(text, whole) == 0 || strcmp(text, bare) == 0 ||
           (knows_host &&
            (span_is(buffer_span(&given), text) || span_is(buffer_span(&given), read_only)));
}

/* By its id, or the newest by CLASS=SCOPE. An agent must not find host paths by guessing. */
static struct capability *find_grant(const struct peers *peers, const char *text, const char *by)
{
    struct gate *gate = peers->broker->gate;
    for (size_t i = gate->capability_count; i > 0; i--) {
        if (is_spelled(&gate->capabilities[i - 1], text, strcmp(by, BY_OPERATOR) == 0))
            return &gate->capabilities[i - 1];
    }
    return shares_grant_with_id(peers, text);
}

/* `by` is NULL for one that has expired. An `expires` of 0 says that this was recorded. */
static void end_grant(struct peers *peers, struct capability *grant, const char *by)
{
    if (grant->revoked || grant->expires == 0)
        return;
    if (by)
        grant->revoked = true;
    else
        grant->expires = 0;
    struct capability_id id = shares_id_of(peers, grant);
    AUTO_JSON cJSON *details = json_new_object();
    terms_add(details, &id, grant);
    json_add_string(details, "cause", by ? CAUSE_REVOKED : CAUSE_EXPIRED);
    if (by)
        json_add_string(details, "by", by);
    judge_lifecycle(peers->broker, "capability_ended", details);
    shares_sweep(peers);
}

static void end_expired(struct timer *timer)
{
    struct peers *peers = CONTAINER_OF(timer, struct peers, expiry);
    const struct gate *gate = peers->broker->gate;
    uint64_t soonest = CAPABILITY_NEVER_EXPIRES;
    for (size_t i = 0; i < gate->capability_count; i++) {
        struct capability *each = &gate->capabilities[i];
        if (each->expires <= clock_monotonic())
            end_grant(peers, each, NULL);
        else if (!each->revoked && each->expires < soonest)
            soonest = each->expires;
    }
    if (soonest != CAPABILITY_NEVER_EXPIRES)
        loop_arm(peers->broker->loop, timer, soonest);
}

bool peers_announce_grant(struct broker *broker, const struct capability *grant, cJSON *details)
{
    struct peers *peers = broker->services->peers;
    struct capability_id id = shares_id_of(peers, grant);
    terms_add(details, &id, grant);
    if (!judge_lifecycle(broker, "capability_granted", details))
        return false;
    shares_tell_guest(peers, grant, FRAME_FOLDER_GRANTED);
    peers->expiry.expired = end_expired;
    end_expired(&peers->expiry);
    return true;
}

/* False if nothing here has that name. `elsewhere` is set if it is for its issuer to revoke. */
static bool revoke_here(struct peers *peers, const char *text, const char *by,
                        const struct share **elsewhere)
{
    struct capability *grant = find_grant(peers, text, by);
    struct share *lent = share_with_id(peers, text, SHARE_LENT);
    const struct share *known = share_with_id(peers, text, SHARE_HELD);
    if (!known)
        known = share_with_id(peers, text, SHARE_PASSED);
    *elsewhere = NULL;
    if (grant)
        end_grant(peers, grant, by);
    else if (lent)
        share_end(lent, CAUSE_REVOKED, by);
    else if (known && !known->ended)
        *elsewhere = known;
    return grant || lent || known;
}

static struct packet withdrawal_of(const struct share *share)
{
    struct packet packet = {.head = peers_new_request(share->peers, "withdraw")};
    json_add_string(packet.head, "capability_id", share->terms.id.text);
    return packet;
}

int errand_revoke(struct errand *errand)
{
    AUTO_FREE char *text = span_to_string(errand_field(errand));
    if (!reader_done(&errand->fields))
        return ERRAND_MALFORMED;
    if (errand->stage == ERRAND_ASKED)
        return errand_conclude(errand);
    const struct share *elsewhere;
    if (!revoke_here(errand->peers, text, BY_AGENT, &elsewhere))
        return errand_fail(errand, ENOENT, "there is no such capability; see 'rvm-cap list'");
    if (!elsewhere)
        return 0;
    AUTO_PACKET struct packet packet = withdrawal_of(elsewhere);
    return errand_ask(errand, elsewhere->issuer.partition.text, &packet);
}

static void pass_back(struct referral *referral)
{
    control_agree(referral->caller);
}

void peers_answer_revoke(struct broker *broker, struct control_request *request)
{
    struct peers *peers = broker->services->peers;
    const char *text = json_get_string(request->packet.head, "capability");
    const struct share *elsewhere;
    if (!text || !revoke_here(peers, text, BY_OPERATOR, &elsewhere)) {
        control_refuse(request->socket, ENOENT,
                       "%s has no such capability; see 'rvm revoke %s --list'", peers->self.name,
                       peers->self.name);
    } else if (elsewhere) {
        AUTO_PACKET struct packet packet = withdrawal_of(elsewhere);
        referral_start(peers, request, elsewhere->issuer.partition.text, &packet, pass_back, 0);
    } else {
        control_agree(request->socket);
    }
}

void answer_withdraw(struct peers *peers, const struct party *from, struct control_request *request)
{
    const char *id = json_get_string(request->packet.head, "capability_id");
    struct share *share = share_with_id(peers, id, SHARE_LENT);
    const struct share *link = share;
    while (link && !party_equal(&link->peer, from))
        link = share_of(peers, link->capability.parent);
    if (!link) {
        control_refuse(request->socket, ENOENT, "%s has issued no such capability to %s",
                       peers->self.name, from->name);
        return;
    }
    share_end(share, CAUSE_REVOKED, BY_HOLDER);
    control_agree(request->socket);
}
