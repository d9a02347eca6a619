/* The control socket, with this process as the operator, other supervisors and their guests. */
#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "broker/peers/state.h"
#include "guest/abi/peers.h"
#include "tests/broker/client.h"
#include "tests/broker/operator.h"

static void start_as_a(void)
{
    stage_grant(stage.work, "/w", "rw");
    host_write("docs/guide", "guide");
    stage_quota("refusals=0");
    start_with_control();
}

static uint64_t claim(int tether, const char *capability, const struct party *delegator)
{
    AUTO_PACKET struct packet request = claim_of(capability, "one", "g1", delegator);
    return put_to(tether, &request);
}

static int hold_docs(void)
{
    start_as_a();
    int tether = dial();
    assert_done(claim(tether, "filesystem=/w/docs:ro", &stage.services.peers->self));
    return tether;
}

static int mount_docs(int tether)
{
    return mount_on(pass_guest(tether), "/w/docs");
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

    stage_settle();
    revoke_capability("one");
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
