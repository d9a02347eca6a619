/* A connection that waits for an approval. */
#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "broker/state.h"
#include "policy/approval_store.h"
#include "support/clock.h"
#include "tests/broker/client.h"
#include "tests/broker/operator.h"
#include "tests/broker/wire.h"

#define HOST "mock.test"
#define PATIENCE (30 * SECOND)

/* Stands before libc's, to count how often the loop's thread waits for the disk. */
static _Thread_local unsigned syncs;

int fsync(int fd)
{
    syncs++;
    return (int)syscall(SYS_fsync, fd);
}

static struct listener start(uint64_t wait)
{
    struct listener listener = wire_listen("127.0.0.1", 0);
    assert_int_equal(setenv("RVM_HOME", harness_path("%s/home", stage.scratch), 1), 0);
    wire_grant("*.test", listener.port);
    wire_resolve("*.test=127.0.0.1");
    stage.policy = "@approval(\"ask\") permit (principal, action, resource);";
    accept_approvals(wait);
    stage_start();
    return listener;
}

static void turn_for_a_while(uint64_t since)
{
    assert_true(clock_monotonic() - since < PATIENCE);
    usleep(1000);
    stage_turn();
}

/* A request that was beaten to an approval is posted anew when it next looks. */
static void approve_once_posted(void)
{
    struct approval_code code = stage.broker->last_code;
    for (uint64_t since = clock_monotonic(); !approval_store_is_posted(&code);)
        turn_for_a_while(since);
    approve_the_last_refusal();
}

static void two_like_connections_are_approved_one_at_a_time(void **state)
{
    (void)state;
    struct listener listener = start(APPROVAL_LIFETIME);
    wire_say(wire_ask(HOST, listener.port), "early");
    wire_say(wire_ask(HOST, listener.port), "early");
    wire_await_receipts(2);
    assert_not_dialled(listener);

    for (int receipts = 3; receipts <= 4; receipts++) {
        approve_once_posted();
        assert_hears(wire_accept(listener), "early");
        assert_int_equal(receipt_count(), receipts);
        assert_not_dialled(listener);
    }
}

static void a_connection_that_was_given_up_is_not_dialled(void **state)
{
    (void)state;
    struct listener listener = start(APPROVAL_LIFETIME);
    int guest = wire_ask(HOST, listener.port);
    wire_await_receipts(1);
    stage_hang_up(guest);
    approve_the_last_refusal();
    for (uint64_t since = clock_monotonic(); stage.closed_connections == 0;)
        turn_for_a_while(since);
    assert_int_equal(receipt_count(), 1);
    assert_not_dialled(listener);
}

static void a_wait_that_runs_out_is_a_refusal(void **state)
{
    (void)state;
    struct listener listener = start(MILLISECOND);
    assert_int_equal(wire_status(wire_ask(HOST, listener.port)), EACCES);
    assert_member(last_receipt(), "reason", "approval_timeout");
    assert_not_dialled(listener);
}

static void asking_for_approvals_never_waits_for_the_disk(void **state)
{
    (void)state;
    struct listener listener = start(APPROVAL_LIFETIME);
    unsigned before = syncs;
    for (int i = 0; i <= APPROVALS_MAX_POSTED; i++)
        wire_ask(harness_path("%d.test", i), listener.port);
    wire_await_receipts(APPROVALS_MAX_POSTED + 1);
    assert_int_equal(syncs, before);
    approve_the_last_refusal();
    assert_true(syncs > before);
}

static void a_remove_keeps_its_fid_while_it_waits(void **state)
{
    (void)state;
    host_write("f", "");
    stage_grant(stage.work, "/w", "rw");
    start(APPROVAL_LIFETIME);
    int mount = mount_folder("/w");
    uint32_t fid = walk(mount, "f");
    AUTO_BUFFER struct buffer message = {0};
    put_message(&message, NINEP_TREMOVE, 1, "4", fid);
    stage_send(mount, buffer_span(&message));
    wire_await_receipts(1);
    approve_the_last_refusal();
    wire_await(mount, POLLIN);
    assert_done(receive_reply(mount, NINEP_TREMOVE, 1));
    assert_false(host_has("f"));
    assert_int_equal(clunk(mount, fid), EBADF);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        wired(two_like_connections_are_approved_one_at_a_time),
        wired(a_connection_that_was_given_up_is_not_dialled),
        wired(a_wait_that_runs_out_is_a_refusal),
        wired(asking_for_approvals_never_waits_for_the_disk),
        wired(a_remove_keeps_its_fid_while_it_waits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
