#include "broker/peers/state.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "broker/peers/inbox.h"
#include "broker/peers/share.h"

/* All that another supervisor may ask. Beside each is what stands before its effect. */
static const struct {
    const char *type;
    control_service *serve;
} requests[] = {
    /* A live inter-agent-messaging grant for the caller. */
    {"greet", answer_greeting},
    /* message.receive */
    {"message", answer_message},
    {"offer", answer_offer},
    /* The proof of the chain, whose links' holders have each been allowed capability.delegate. */
    {"claim", answer_claim},
    /* The caller holds the capability, or one from which it was derived. */
    {"withdraw", answer_withdraw},
};

void peers_serve(struct broker *broker, struct control_request *request)
{
    struct peers *peers = broker->services->peers;
    if (peers->broker->ended) {
        control_refuse(request->socket, ESRCH, "the partition %s is not running", peers->self.name);
        return;
    }
    const cJSON *head = request->packet.head;
    for (size_t i = 0; i < COUNT_OF(requests); i++) {
        struct party from;
        if (json_string_is(head, "type", requests[i].type) && party_get(head, "from", &from)) {
            requests[i].serve(peers, &from, request);
            return;
        }
    }
    control_refuse(request->socket, EOPNOTSUPP,
                   "the supervisor of %s does not know this request; use the rvm that started it",
                   peers->self.name);
}

cJSON *peers_new_request(const struct peers *peers, const char *type)
{
    cJSON *head = packet_new_head(type);
    party_add(head, "from", &peers->self);
    return head;
}

void allowance_spend(struct allowance *allowance)
{
    uint64_t now = clock_monotonic();
    if (now >= allowance->period_end)
        *allowance = (struct allowance){.period_end = now + ALLOWANCE_PERIOD};
    allowance->used++;
}

bool allowance_is_spent(const struct allowance *allowance)
{
    return allowance->used >= ALLOWANCE_REFUSALS && clock_monotonic() < allowance->period_end;
}

bool peers_have_evidence_room(const struct peers *peers)
{
    return !quotas_are_half_used(&peers->broker->gate->quotas, QUOTA_EVIDENCE_BYTES,
                                 clock_monotonic());
}

bool peers_check_evidence_room(const struct peers *peers, int caller)
{
    if (peers_have_evidence_room(peers))
        return true;
    control_refuse(caller, EDQUOT,
                   "%s has used half of its evidence-bytes quota, and keeps the rest for itself; "
                   "run it with a larger one",
                   peers->self.name);
    return false;
}

static void referral_end(struct referral *referral)
{
    struct referral **place = &referral->peers->referrals;
    while (*place != referral)
        place = &(*place)->next;
    *place = referral->next;
    petition_release(&referral->petition);
    fd_release(&referral->caller);
    json_release(&referral->request);
    free(referral);
}

void referral_fail(struct referral *referral, int status, const char *why)
{
    errno = status;
    if (referral->seq)
        judge_failure(referral->peers->broker, referral->seq);
    control_refuse(referral->caller, status, "%s", why);
}

static void referral_done(struct petition *petition)
{
    struct referral *referral = CONTAINER_OF(petition, struct referral, petition);
    if (petition->status)
        referral_fail(referral, petition->status, petition->error.text);
    else
        referral->finish(referral);
    referral_end(referral);
}

void referral_start(struct peers *peers, struct control_request *request, const char *partition,
                    const struct packet *question, void (*finish)(struct referral *), uint64_t seq)
{
    struct referral *referral = memory_new(1, sizeof *referral);
    referral->next = peers->referrals;
    referral->peers = peers;
    referral->petition.done = referral_done;
    referral->caller = fd_take(&request->socket);
    referral->finish = finish;
    referral->request = TAKE(request->packet.head);
    referral->seq = seq;
    peers->referrals = referral;
    petition_start(&referral->petition, peers->broker->loop, RUN_BY_ID, partition, question);
}

static bool check_grant(const struct grant *grant, const char *name, struct error *error)
{
    if (!name)
        return fail(error, ERROR_USAGE,
                    "--grant inter-agent-messaging=%s: the other partition must be able to name "
                    "this one; add --name",
                    grant->scope);
    return strcmp(grant->scope, name) != 0 ||
           fail(error, ERROR_USAGE,
                "--grant inter-agent-messaging=%s: that is this partition's own name; give the "
                "other's",
                name);
}

bool peers_plan(struct services *services, struct error *error)
{
    const struct grants *grants = services->settings.grants;
    for (size_t i = 0; i < grants->count; i++) {
        if (grants->items[i].class == CLASS_MESSAGING &&
            !check_grant(&grants->items[i], services->settings.name, error))
            return false;
    }
    services->peers = memory_new(1, sizeof *services->peers);
    return true;
}

void peers_start(struct broker *broker)
{
    struct peers *peers = broker->services->peers;
    const char *name = broker->services->settings.name;
    const char *id = witness_partition(broker->witness);
    struct party *self = &peers->self;
    peers->broker = broker;
    snprintf(self->name, sizeof self->name, "%s", name ? name : id);
    snprintf(self->partition.text, sizeof self->partition.text, "%s", id);
    self->artifact = digest_name(&broker->gate->agent.identity);
}

void peers_stop(struct broker *broker)
{
    struct peers *peers = broker->services->peers;
    if (!peers)
        return;
    for (struct referral *next = peers->referrals; next;) {
        struct referral *referral = next;
        next = referral->next;
        referral_fail(referral, ECANCELED, "the partition ended before it answered");
        referral_end(referral);
    }
    shares_stop(peers);
    inbox_stop(peers);
}

void peers_release(struct peers **peers)
{
    if (*peers)
        shares_release(*peers);
    memory_release(peers);
}
