/* The holder's side: accepting a capability, and passing its guest's requests to the issuer. */
#include <errno.h>

#include "broker/description.h"
#include "broker/peers/inbox.h"
#include "broker/peers/share.h"
#include "policy/path.h"
#include "policy/permission.h"

/* A peer can give no more than the operator could. */
static enum reason judge_asked(const struct service_settings *settings, const struct terms *terms)
{
    struct grant offered = {.class = terms->class,
                            .scope = terms->scope,
                            .rights = terms->class == CLASS_FILESYSTEM ? terms->rights : 0};
    struct error ignored;
    if (!settings->declared.has[terms->class])
        return REASON_UNDECLARED_CLASS;
    return !settings->manifest || permissions_check(settings->manifest, &offered, &ignored)
               ? REASON_ALLOWED
               : REASON_OUTSIDE_SCOPE;
}

static bool overlaps(const struct capability *folder, const char *path)
{
    AUTO_FREE char *state = folder->class == CLASS_STATE ? grant_guest_folder(folder->grant) : NULL;
    struct span first = span_of_string(state ? state : folder->scope);
    struct span second = span_of_string(path);
    return (state || folder->class == CLASS_FILESYSTEM) &&
           (path_is_within(first, second) || path_is_within(second, first));
}

bool peers_hold_place(const struct broker *broker, const char *path)
{
    for (const struct share *each = broker->services->peers->shares; each; each = each->next) {
        if (each->mounted && share_is_live(each) && overlaps(&each->capability, path))
            return true;
    }
    return false;
}

/* One guest path has one owner. */
static bool is_place_taken(const struct peers *peers, const char *path)
{
    const struct gate *gate = peers->broker->gate;
    for (size_t i = 0; i < gate->capability_count; i++) {
        if (overlaps(&gate->capabilities[i], path))
            return true;
    }
    return peers_hold_place(peers->broker, path);
}

/* False once it has told `caller` why not, and recorded that as the outcome of `seq`. */
static bool check_room(struct peers *peers, const struct terms *terms, int caller, uint64_t seq)
{
    if (!shares_have_room(peers)) {
        control_refuse(caller, ENOSPC, "%s has as many capabilities as it may; revoke some",
                       peers->self.name);
        errno = ENOSPC;
    } else if (terms->class == CLASS_FILESYSTEM && is_place_taken(peers, terms->scope)) {
        control_refuse(caller, EEXIST,
                       "%s overlaps a folder that %s has; grant the two at different guest paths",
                       terms->scope, peers->self.name);
        errno = EEXIST;
    } else {
        return true;
    }
    judge_failure(peers->broker, seq);
    return false;
}

/* A folder that has ended stays in the guest, and refuses, until another needs its place. */
static void mount_folder(struct peers *peers, const struct capability *folder, uint32_t flags)
{
    struct session *session = &peers->broker->session;
    for (struct share *each = peers->shares; each; each = each->next) {
        if (each->mounted && overlaps(&each->capability, folder->scope)) {
            each->mounted = false;
            session_send_frame(session, FRAME_FOLDER_GONE, (struct span){0},
                               span_of_string(each->terms.scope));
        }
    }
    struct frame_folder head = {flags | (folder->rights & RIGHT_WRITE ? FRAME_FOLDER_WRITABLE : 0)};
    session_send_frame(session, FRAME_FOLDER, span_of(&head, sizeof head),
                       span_of_string(folder->scope));
}

void shares_tell_guest(struct peers *peers, const struct capability *capability, uint32_t flags)
{
    struct frame_loopback loopback;
    if (capability->class == CLASS_FILESYSTEM)
        mount_folder(peers, capability, flags);
    else if (capability->class == CLASS_NETWORK &&
             description_loopback(capability->scope, &loopback))
        session_send_frame(&peers->broker->session, FRAME_LOOPBACK,
                           span_of(&loopback, sizeof loopback), (struct span){0});
}

static void note_passed(struct share *source, const cJSON *notice)
{
    AUTO_TERMS struct terms terms = {0};
    struct party holder;
    if (!terms_get(notice, &terms) || !party_get(notice, "holder", &holder))
        return;
    struct share *share = share_add(source->peers, SHARE_PASSED, &terms, &holder);
    share->capability.parent = &source->capability;
    share->issuer = source->issuer;
    share->depth = source->depth + 1;
}

static void note_ended(struct share *source, const cJSON *notice)
{
    const char *id = json_get_string(notice, "capability_id");
    const char *cause = json_get_string(notice, "cause");
    struct share *share = json_string_is(notice, "capability_id", source->terms.id.text)
                              ? source
                              : share_with_id(source->peers, id, SHARE_PASSED);
    if (share && cause && scope_is_name(span_of_string(cause)))
        share_end(share, cause, NULL);
}

static void on_tether(struct watch *watch, uint32_t events)
{
    (void)events;
    struct share *share = CONTAINER_OF(watch, struct share, tether);
    AUTO_PACKET struct packet packet = {0};
    int status = packet_receive(watch->fd, &packet);
    if (status == 0 && json_string_is(packet.head, "type", "derived"))
        note_passed(share, packet.head);
    else if (status == 0 && json_string_is(packet.head, "type", "ended"))
        note_ended(share, packet.head);
    else if (status != 0 && status != EAGAIN)
        share_end(share, CAUSE_ISSUER_GONE, NULL);
}

/* The issuer has derived the link. If it is not taken up here, the tether closes and it ends. */
static void take_up(struct referral *referral)
{
    struct peers *peers = referral->peers;
    const cJSON *answer = referral->petition.answer.head;
    AUTO_TERMS struct terms terms = {0};
    struct party delegator;
    struct party issuer;
    uint64_t depth;
    if (!terms_get(answer, &terms) || !party_get(answer, "issuer", &issuer) ||
        !json_get_u64(answer, "depth", &depth) ||
        !party_get(referral->request, "from", &delegator)) {
        referral_fail(referral, EPROTO, "the capability's issuer is another version of rvm");
        return;
    }
    if (!check_room(peers, &terms, referral->caller, referral->seq))
        return;
    struct share *share = share_add(peers, SHARE_HELD, &terms, &delegator);
    share->issuer = issuer;
    share->depth = depth;
    share_tether(share, fd_take(&referral->petition.watch.fd), on_tether);
    AUTO_JSON cJSON *details = share_describe(share);
    json_add_u64(details, "decision_seq", referral->seq);
    if (!judge_lifecycle(peers->broker, "capability_accepted", details))
        return;
    shares_tell_guest(peers, &share->capability, 0);
    share->mounted = share->terms.class == CLASS_FILESYSTEM;
    inbox_acknowledge(referral->caller, referral->seq);
}

static void claim(struct peers *peers, const struct party *from, const struct party *issuer,
                  const struct terms *terms, struct control_request *request, uint64_t seq)
{
    const struct gate *gate = peers->broker->gate;
    struct capability offered = terms_capability(terms);
    struct error error;
    int holder = holder_write(&gate->agent, gate->policies, &error);
    if (holder < 0) {
        control_refuse(request->socket, EIO, "%s", error.text);
        errno = EIO;
        judge_failure(peers->broker, seq);
        return;
    }
    AUTO_PACKET struct packet question = {.head = peers_new_request(peers, "claim")};
    packet_add_fd(&question, holder);
    terms_add(question.head, &terms->id, &offered);
    party_add(question.head, "delegator", from);
    json_add_string(question.head, "source_id", json_get_string(request->packet.head, "source_id"));
    referral_start(peers, request, issuer->partition.text, &question, take_up, seq);
}

void answer_offer(struct peers *peers, const struct party *from, struct control_request *request)
{
    AUTO_TERMS struct terms terms = {0};
    struct party issuer;
    if (!terms_get(request->packet.head, &terms) ||
        !party_get(request->packet.head, "issuer", &issuer)) {
        control_refuse(request->socket, EPROTO, "%s cannot read the offer", peers->self.name);
        return;
    }
    struct capability offered = terms_capability(&terms);
    AUTO_FREE char *text = terms_text(&offered);
    AUTO_JSON cJSON *details = json_new_object();
    terms_add(details, &terms.id, &offered);
    struct arrival arrival = {
        .operation = "accept",
        .from = from,
        .capability = span_of_string(text),
        .excluded = judge_asked(&peers->broker->services->settings, &terms),
        .details = details,
    };
    uint64_t seq;
    if (inbox_admit(peers, &arrival, request->socket, &seq) &&
        check_room(peers, &terms, request->socket, seq))
        claim(peers, from, &issuer, &terms, request, seq);
}

size_t peers_end_held(struct broker *broker)
{
    size_t count = 0;
    for (struct share *each = broker->services->peers->shares; each; each = each->next) {
        if (each->role == SHARE_HELD && !each->ended) {
            share_end(each, CAUSE_POLICY, NULL);
            count++;
        }
    }
    return count;
}

/* For the receipt of a request that is refused before any service has read it. */
static struct request request_for(enum capability_class class, struct span name)
{
    switch (class) {
    case CLASS_FILESYSTEM:
        return (struct request){.action = ACTION_FS_LIST, .file.path = name};
    case CLASS_NETWORK:
        return (struct request){.action = ACTION_NET_CONNECT, .endpoint.text = name};
    case CLASS_PROCESS:
        return (struct request){.action = ACTION_PROCESS_EXEC, .command.name = name};
    case CLASS_MODEL:
        return (struct request){.action = ACTION_MODEL_INVOKE, .model.name = name};
    default:
        return (struct request){.action = ACTION_MCP_CALL, .tool = {.server = name, .name = name}};
    }
}

/* Here it is one action under a live capability. The issuer judges all that follows. */
static int pass_on(struct connection *connection, const struct share *share, struct span resource,
                   struct span input)
{
    struct broker *broker = connection->broker;
    AUTO_JSON cJSON *details = json_new_object();
    json_add_string(details, "capability_id", share->terms.id.text);
    party_add(details, "issuer", &share->issuer);
    struct decision decision =
        gate_decide_bytes(broker->gate, &share->capability, QUOTA_ACTIONS, 1, clock_monotonic());
    if (decision.verdict != VERDICT_ALLOW) {
        struct request request = request_for(share->terms.class, resource);
        struct operation operation = {"attach", &request, 1, .details = details};
        return judge_settle(broker, &operation, &decision, NULL);
    }
    witness_add_name(details, "resource", resource);
    if (!judge_lifecycle(share->peers->broker, "capability_used", details))
        return EIO;
    judge_charge(broker, QUOTA_ACTIONS, 1);

    AUTO_PACKET struct packet packet = {.head = packet_new_head("connection")};
    buffer_put(&packet.body, input);
    struct packet with_socket = {packet.head, packet.body, {connection->watch.fd}, 1};
    int status = packet_send(share->tether.fd, &with_socket);
    return status ? status : PEERS_PASSED_ON;
}

int peers_route(struct connection *connection, enum capability_class class, struct span resource,
                struct span input)
{
    const struct peers *peers = connection->broker->services->peers;
    const struct capability *capability;
    enum reason reason = shares_choose(peers, class, resource, 0, &capability);
    const struct share *share = share_of(peers, capability);
    if (share && reason != REASON_OUTSIDE_SCOPE)
        return pass_on(connection, share, resource, input);
    if (reason == REASON_ALLOWED)
        connection->opened_under = capability;
    return 0;
}
