#include "broker/peers/inbox.h"

#include <errno.h>
#include <stdlib.h>

#include "broker/peers/errand.h"
#include "guest/abi/peers.h"
#include "support/text.h"

static const struct capability *grant_for(const struct peers *peers, const struct party *from)
{
    return gate_find(peers->broker->gate, CLASS_MESSAGING, span_of_string(from->name));
}

static struct allowance *allowance_for(struct peers *peers, const struct party *from)
{
    const struct capability *grant = grant_for(peers, from);
    return &peers->senders[grant ? grant - peers->broker->gate->capabilities : GRANT_MAX_TOTAL];
}

static void count_refusal(struct peers *peers, const struct party *from)
{
    struct allowance *allowance = allowance_for(peers, from);
    allowance_spend(allowance);
    if (!allowance_is_spent(allowance))
        return;
    AUTO_JSON cJSON *details = json_new_object();
    party_add(details, "peer", from);
    json_add_u64(details, "refusals", allowance->used);
    judge_lifecycle(peers->broker, "peer_barred", details);
}

bool inbox_admit(struct peers *peers, const struct arrival *arrival, int caller, uint64_t *seq)
{
    const struct party *from = arrival->from;
    if (!peers_check_evidence_room(peers, caller))
        return false;
    if (allowance_is_spent(allowance_for(peers, from))) {
        control_refuse(caller, EACCES, "%s has refused too much; it listens again within an hour",
                       peers->self.name);
        return false;
    }
    struct request request = {
        .capability = grant_for(peers, from),
        .action = ACTION_MESSAGE_RECEIVE,
        .excluded = arrival->excluded,
        .peer = {span_of_string(from->name), span_of_string(from->artifact.text),
                 .capability = arrival->capability},
    };
    party_add(arrival->details, "peer", from);
    struct operation operation = {
        .name = arrival->operation,
        .requests = &request,
        .count = 1,
        .details = arrival->details,
        .particulars = arrival->particulars,
    };
    int status = judge(peers->broker, &operation, seq);
    if (status == 0)
        return true;
    count_refusal(peers, from);
    AUTO_BUFFER struct buffer why = {0};
    judge_put_refusal(peers->broker, &why);
    control_refuse(caller, status, "at %s: %s", peers->self.name, buffer_string(&why));
    return false;
}

void inbox_acknowledge(int caller, uint64_t seq)
{
    AUTO_JSON cJSON *answer = json_new_object();
    json_add_u64(answer, "seq", seq);
    packet_tell(caller, answer);
}

/* Only a partition that this one may hear from learns which container it is. */
void answer_greeting(struct peers *peers, const struct party *from, struct control_request *request)
{
    AUTO_JSON cJSON *members = json_new_object();
    if (capability_is_live(grant_for(peers, from))) {
        party_add(members, "peer", &peers->self);
        packet_tell(request->socket, members);
        return;
    }
    struct arrival arrival = {.operation = "greet", .from = from, .details = members};
    INVARIANT(!inbox_admit(peers, &arrival, request->socket, NULL));
}

/* Where a message of `size` bytes from `from` goes, or NULL if it has no room. */
static struct inbox_message **find_room(struct peers *peers, const struct party *from, size_t size)
{
    size_t count = 1;
    struct inbox_message **place = &peers->inbox;
    for (; *place; place = &(*place)->next) {
        if (strcmp((*place)->from.name, from->name) == 0) {
            count++;
            size += (*place)->bytes.length;
        }
    }
    return count <= INBOX_MAX_MESSAGES && size <= INBOX_MAX_BYTES ? place : NULL;
}

cJSON *inbox_particulars(struct span message)
{
    cJSON *particulars = json_new_object();
    struct digest digest = digest_of(message);
    json_add_u64(particulars, "size", message.length);
    json_add_string(particulars, "sha256", digest_hex(&digest).text);
    return particulars;
}

void answer_message(struct peers *peers, const struct party *from, struct control_request *request)
{
    struct span bytes = buffer_span(&request->packet.body);
    const char *salt_text = json_get_string(request->packet.head, "salt");
    uint8_t salt[WITNESS_SALT_SIZE];
    if (bytes.length > PEERS_MAX_MESSAGE || !salt_text ||
        !text_from_hex(span_of_string(salt_text), salt, sizeof salt)) {
        control_refuse(request->socket, EPROTO, "%s cannot read the message", peers->self.name);
        return;
    }
    struct inbox_message **place = find_room(peers, from, bytes.length);
    if (!place) {
        control_refuse(request->socket, ENOBUFS,
                       "the inbox of %s is full; send again when it has received some",
                       peers->self.name);
        return;
    }

    /* With the sender's salt, the digest is the one in the sender's receipt. */
    AUTO_JSON cJSON *details = json_new_object();
    json_add_u64(details, "size", bytes.length);
    witness_add_salted_with(details, "message", salt, bytes);
    AUTO_JSON cJSON *particulars = inbox_particulars(bytes);
    struct arrival arrival = {"receive", from, .details = details, .particulars = particulars};
    uint64_t seq;
    if (!inbox_admit(peers, &arrival, request->socket, &seq))
        return;
    *place = memory_new(1, sizeof **place);
    **place = (struct inbox_message){NULL, *from, grant_for(peers, from), seq,
                                     TAKE(request->packet.body)};
    inbox_acknowledge(request->socket, seq);
    errands_wake_receivers(peers->broker);
}

static void end_first(struct peers *peers, bool was_read)
{
    struct inbox_message *message = peers->inbox;
    peers->inbox = message->next;
    AUTO_JSON cJSON *details = json_new_object();
    json_add_bool(details, "read", was_read);
    judge_outcome(peers->broker, message->seq, details);
    buffer_release(&message->bytes);
    free(message);
}

const struct inbox_message *inbox_first(struct peers *peers)
{
    while (peers->inbox && !capability_is_live(peers->inbox->capability))
        end_first(peers, false);
    return peers->inbox;
}

void inbox_take_first(struct peers *peers)
{
    end_first(peers, true);
}

void inbox_stop(struct peers *peers)
{
    while (peers->inbox)
        end_first(peers, false);
}
