/* The control socket, with this process as the operator, other supervisors and their guests. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "broker/peers/state.h"
#include "guest/abi/peers.h"
#include "policy/holder.h"
#include "tests/broker/client.h"

static const struct party other = {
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

static int close_control(void **state)
{
    control_close(&control);
    return stage_teardown(state);
}

#define with_control(test) cmocka_unit_test_setup_teardown(test, stage_setup, close_control)

static void start_as_a(void)
{
    assert_int_equal(setenv("RVM_HOME", harness_path("%s/home", stage.scratch), 1), 0);
    stage.settings.name = "A";
    stage_grant(stage.work, "/w", "rw");
    host_write("docs/guide", "guide");
    stage_quota("refusals=0");
    stage_start();
    struct error error;
    control = (struct control){.loop = &stage.loop, .serve = serve};
    assert_ok(control_open(&control, "A", witness_partition(stage.witness), &error), &error);
}

static int dial(void)
{
    struct error error;
    int socket = run_folder_connect(RUN_BY_NAME, "A", &error);
    assert_ok(socket >= 0, &error);
    return stage.sockets[stage.socket_count++] = socket;
}

/* 0, or the errno of the answer. */
static uint64_t answer_on(int socket)
{
    stage_settle();
    AUTO_PACKET struct packet answer = {0};
    assert_done(packet_receive(socket, &answer));
    uint64_t code;
    return json_get_u64(answer.head, "error", &code) ? code : 0;
}

static uint64_t put_to(int socket, const struct packet *request)
{
    assert_done(packet_send(socket, request));
    return answer_on(socket);
}

static struct packet request_from_other(const char *type)
{
    struct packet request = {.head = packet_new_head(type)};
    party_add(request.head, "from", &other);
    return request;
}

static uint64_t claim(int tether, const char *capability, const struct party *delegator)
{
    AUTO_PACKET struct packet request = request_from_other("claim");
    struct error error;
    packet_add_fd(&request, holder_write(&(struct agent){0}, &(struct policy_set){0}, &error));
    party_add(request.head, "delegator", delegator);
    json_add_string(request.head, "source_id", "g1");
    json_add_string(request.head, "capability_id", "one");
    json_add_string(request.head, "capability", capability);
    return put_to(tether, &request);
}

static int hold_docs(void)
{
    start_as_a();
    int tether = dial();
    assert_done(claim(tether, "filesystem=/w/docs:ro", &stage.services.peers->self));
    return tether;
}

/* The guest's end of a connection that has been passed up the tether. */
static int pass_guest(int tether)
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

static int mount_docs(int tether)
{
    int mount = pass_guest(tether);
    assert_done(stage_request(mount, CHANNEL_FILES, "/w/docs"));
    assert_done(ask(mount, NINEP_TVERSION, "4s", UINT32_MAX, NINEP_VERSION_STRING));
    assert_done(ask(mount, NINEP_TATTACH, "44ss4", ROOT_FID, NINEP_NO_FID, "root", "", 0));
    return mount;
}

static void the_issuer_proves_each_claim(void **state)
{
    (void)state;
    start_as_a();
    const struct party *self = &stage.services.peers->self;
    assert_int_equal(claim(dial(), "filesystem=/elsewhere:ro", self), EACCES);
    assert_int_equal(claim(dial(), "process=sh", self), EACCES);
    assert_int_equal(claim(dial(), "filesystem=/w:ro", &other), EINVAL);
    assert_int_equal(receipt_count(), 0);
}

static void a_holders_violation_ends_only_its_connection(void **state)
{
    (void)state;
    int tether = hold_docs();
    int mount = mount_docs(tether);
    AUTO_BUFFER struct buffer nothing = {0};
    stage_send(mount, span_of_string("not a 9P message"));
    assert_false(stage_receive(mount, 1, &nothing));
    assert_member(last_receipt(), "event", "holder_violation");
    assert_false(stage.ended);
    assert_int_equal(stage.closed_connections, 0);

    mount = mount_docs(tether);
    assert_reads(mount, open_path(mount, "guide", O_RDONLY), 0, "guide");
}

static void a_holders_guest_can_ask_for_nothing_else(void **state)
{
    (void)state;
    int tether = hold_docs();
    assert_int_equal(stage_request(pass_guest(tether), CHANNEL_SESSION, ""), EPERM);
    assert_int_equal(stage_request(pass_guest(tether), CHANNEL_CAPABILITIES, ""), EPERM);
    assert_int_equal(stage_request(pass_guest(tether), CHANNEL_FILES, "/w"), EPERM);
    assert_int_equal(stage_request(pass_guest(tether), CHANNEL_FILES, "/w/docs/x"), EACCES);
    assert_done(stage_request(stage_connect(), CHANNEL_SESSION, ""));
    assert_false(stage.ended);
}

static void a_holders_connections_are_bounded(void **state)
{
    (void)state;
    int tether = hold_docs();
    for (int i = 0; i < 32; i++)
        pass_guest(tether);
    AUTO_BUFFER struct buffer answer = {0};
    assert_true(stage_receive(pass_guest(tether), sizeof(struct channel_reply), &answer));
    assert_int_equal(answer.data[0], EMFILE);
    mount_folder("/w");
}

static void a_revoke_discards_replies_that_have_not_been_sent(void **state)
{
    (void)state;
    int mount = mount_docs(hold_docs());
    assert_done(truncate(host("docs/guide"), (off_t)MIB));
    uint32_t fid = open_path(mount, "guide", O_RDONLY);
    AUTO_BUFFER struct buffer reads = {0};
    put_message(&reads, NINEP_TREAD, 0, "484", fid, (uint64_t)0, UINT32_MAX);
    stage_send(mount, buffer_span(&reads));

    AUTO_PACKET struct packet request = {.head = packet_new_head("revoke")};
    json_add_string(request.head, "capability", "one");
    stage_settle();
    assert_done(put_to(dial(), &request));
    /* With no further turn of the loop, what the socket holds ends in a close. */
    uint8_t bytes[4096];
    ssize_t count;
    while ((count = recv(mount, bytes, sizeof bytes, MSG_DONTWAIT)) > 0) {
    }
    assert_true(count == 0 || errno == ECONNRESET);
}

static void a_stranger_that_keeps_knocking_is_barred_once(void **state)
{
    (void)state;
    start_as_a();
    AUTO_PACKET struct packet greeting = request_from_other("greet");
    for (int i = 0; i < ALLOWANCE_REFUSALS + 10; i++) {
        int socket = dial();
        assert_int_equal(put_to(socket, &greeting), EACCES);
        stage_hang_up(socket);
    }
    assert_int_equal(receipt_count(), ALLOWANCE_REFUSALS + 1);
    assert_member(last_receipt(), "event", "peer_barred");
    assert_false(stage.ended);
}

static void a_request_whose_caller_gave_up_is_not_served(void **state)
{
    (void)state;
    start_as_a();
    AUTO_PACKET struct packet greeting = request_from_other("greet");
    int socket = dial();
    assert_done(packet_send(socket, &greeting));
    stage_hang_up(socket);
    stage_settle();
    assert_int_equal(receipt_count(), 0);
}

static void bad_and_silent_callers_do_not_stop_the_control_socket(void **state)
{
    (void)state;
    start_as_a();
    for (int i = 0; i < 2 * CONTROL_MAX_CALLERS; i++)
        dial();
    int socket = dial();
    stage_send(socket, span_of("\2\0\0\0\2\0\0\0{}", 10));
    assert_int_equal(answer_on(socket), EPROTONOSUPPORT);
    socket = dial();
    stage_send(socket, span_of("\1\0\0\0\3\0\0\0{}", 10));
    assert_int_equal(answer_on(socket), EPROTO);

    AUTO_PACKET struct packet nameless = {.head = packet_new_head("greet")};
    assert_int_equal(put_to(dial(), &nameless), EOPNOTSUPP);
    AUTO_PACKET struct packet list = {.head = packet_new_head("list")};
    assert_done(put_to(dial(), &list));
}

static void a_malformed_frame_ends_the_partition(void **state)
{
    (void)state;
    static const struct {
        uint32_t type;
        uint32_t length;
    } frames[] = {{PEERS_SEND, 0}, {PEERS_LIST, 0}, {PEERS_DONE, 0}, {PEERS_SEND, UINT32_MAX}};
    for (size_t i = 0; i < COUNT_OF(frames); i++) {
        stage_reset();
        stage_start();
        int guest = stage_connect();
        assert_done(stage_request(guest, CHANNEL_MESSAGES, ""));
        stage_send(guest, span_of(&frames[i], sizeof frames[i]));
        stage_settle();
        assert_true(stage.ended && stage.end.cause == BROKER_END_VIOLATION);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        with_control(the_issuer_proves_each_claim),
        with_control(a_holders_violation_ends_only_its_connection),
        with_control(a_holders_guest_can_ask_for_nothing_else),
        with_control(a_holders_connections_are_bounded),
        with_control(a_revoke_discards_replies_that_have_not_been_sent),
        with_control(a_stranger_that_keeps_knocking_is_barred_once),
        with_control(a_request_whose_caller_gave_up_is_not_served),
        with_control(bad_and_silent_callers_do_not_stop_the_control_socket),
        with_control(a_malformed_frame_ends_the_partition),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
