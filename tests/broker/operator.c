#include "tests/broker/operator.h"

#include <stdlib.h>
#include <sys/socket.h>

#include "attest/audit.h"
#include "policy/approval_store.h"
#include "policy/holder.h"
#include "support/clock.h"
#include "tests/broker/client.h"

const struct party other = {
    "B",
    {"0123456789abcdef0123456789abcdef"},
    {"sha256:0000000000000000000000000000000000000000000000000000000000000000"},
};

/* A supervisor's, with the operator's table cut down to the broker's part. */
static struct control control;

static void serve(struct control *served, struct control_request *request)
{
    (void)served;
    if (json_string_is(request->packet.head, "type", "list"))
        peers_answer_list(stage.broker, request);
    else if (json_string_is(request->packet.head, "type", "revoke"))
        peers_answer_revoke(stage.broker, request);
    else
        peers_serve(stage.broker, request);
}

int close_control(void **state)
{
    control_close(&control);
    return stage_teardown(state);
}

void start_with_control(void)
{
    assert_int_equal(setenv("RVM_HOME", harness_path("%s/home", stage.scratch), 1), 0);
    stage.settings.name = "A";
    stage_start();
    struct error error;
    control = (struct control){.loop = &stage.loop, .serve = serve};
    assert_ok(control_open(&control, "A", witness_partition(stage.witness), &error), &error);
}

int dial(void)
{
    struct error error;
    int socket = run_folder_connect(RUN_BY_NAME, "A", &error);
    assert_ok(socket >= 0, &error);
    return stage.sockets[stage.socket_count++] = socket;
}

uint64_t answer_on(int socket)
{
    stage_settle();
    AUTO_PACKET struct packet answer = {0};
    assert_done(packet_receive(socket, &answer));
    uint64_t code;
    return json_get_u64(answer.head, "error", &code) ? code : 0;
}

uint64_t put_to(int socket, const struct packet *request)
{
    assert_done(packet_send(socket, request));
    return answer_on(socket);
}

struct packet request_from_other(const char *type)
{
    struct packet request = {.head = packet_new_head(type)};
    party_add(request.head, "from", &other);
    return request;
}

struct packet claim_of(const char *capability, const char *id, const char *source_id,
                       const struct party *delegator)
{
    struct packet request = request_from_other("claim");
    struct error error;
    packet_add_fd(&request, holder_write(&(struct agent){0}, &(struct policy_set){0}, &error));
    party_add(request.head, "delegator", delegator);
    json_add_string(request.head, "source_id", source_id);
    json_add_string(request.head, "capability_id", id);
    json_add_string(request.head, "capability", capability);
    return request;
}

int pass_guest(int tether)
{
    int pair[2];
    assert_done(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair));
    /* Less than one reply to a read. */
    assert_done(setsockopt(pair[0], SOL_SOCKET, SO_SNDBUF, &(int){4096}, sizeof(int)));
    AUTO_PACKET struct packet packet = {.head = packet_new_head("connection")};
    packet_add_fd(&packet, pair[0]);
    assert_done(packet_send(tether, &packet));
    stage_settle();
    return stage.sockets[stage.socket_count++] = pair[1];
}

void revoke_capability(const char *id)
{
    AUTO_PACKET struct packet request = {.head = packet_new_head("revoke")};
    json_add_string(request.head, "capability", id);
    assert_done(put_to(dial(), &request));
}

void accept_approvals(uint64_t wait)
{
    stage.options.approvals = (struct approval_options){&stage.key, wait, "partition", NULL};
    stage.gate.approver = stage.key.public_key;
}

void approve_the_last_refusal(void)
{
    struct approval_code code = stage.broker->last_code;
    struct error error;
    AUTO_BUFFER struct buffer request = {0};
    AUTO_JSON cJSON *notice = approval_store_read(&stage.key, &code, &request, &error);
    assert_ok(notice, &error);
    struct approval approval = approval_sign(&stage.key, buffer_span(&request), clock_wall());
    assert_ok(approval_store_give(&code, &approval, &error), &error);
}

void assert_log_verifies(void)
{
    struct error error;
    assert_ok(witness_exit(stage.witness, &(struct exit_receipt){.status = "timeout"}, &error),
              &error);
    AUTO_KEY_LIST struct key_list keys = {0};
    key_list_add(&keys, &stage.key.public_key);
    AUTO_AUDIT struct audit audit = {0};
    assert_ok(audit_folder(stage.evidence, &(struct audit_options){.keys = &keys}, &audit, &error),
              &error);
}
