/* A connection that waits for an approval. */
#include <errno.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "broker/state.h"
#include "policy/approval_store.h"
#include "support/clock.h"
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
    stage.options.approvals = (struct approval_options){&stage.key, wait, "partition", NULL};
    stage.gate.approver = stage.key.public_key;
    stage_start();
    return listener;
}

static void turn_for_a_while(uint64_t since)
{
    assert_true(clock_monotonic() - since < PATIENCE);
    usleep(1000);
    stage_turn();
}

static void approve_the_last_refusal(void)
{
    struct approval_code code = stage.broker->last_code;
    for (uint64_t since = clock_monotonic(); !approval_store_is_posted(&code);)
        turn_for_a_while(since);
    struct error error;
    AUTO_BUFFER struct buffer request = {0};
    AUTO_JSON cJSON *notice = approval_store_read(&stage.key, &code, &request, &error);
    assert_ok(notice, &error);
    struct approval approval = approval_sign(&stage.key, buffer_span(&request), clock_wall());
    assert_ok(approval_store_give(&code, &approval, &error), &error);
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
        approve_the_last_refusal();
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

int main(void)
{
    const struct CMUnitTest tests[] = {
        wired(two_like_connections_are_approved_one_at_a_time),
        wired(a_connection_that_was_given_up_is_not_dialled),
        wired(a_wait_that_runs_out_is_a_refusal),
        wired(asking_for_approvals_never_waits_for_the_disk),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
