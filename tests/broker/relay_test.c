/* An open tunnel. */
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "broker/network/network.h"
#include "support/clock.h"
#include "support/listing.h"
#include "tests/broker/wire.h"

#define HOST "127.0.0.1"
#define PATTERN_PERIOD 251
#define CHUNK (64 * KIB)

static struct listener start(void)
{
    struct listener listener = wire_listen(HOST, 0);
    wire_grant(HOST, listener.port);
    stage_start();
    return listener;
}

/* A chunk of an endless stream, in which a byte that is lost or repeated shows. */
static const uint8_t *pattern_at(size_t offset)
{
    static uint8_t pattern[CHUNK + PATTERN_PERIOD];
    for (size_t i = pattern[1] ? sizeof pattern : 0; i < sizeof pattern; i++)
        pattern[i] = (uint8_t)(i % PATTERN_PERIOD);
    return &pattern[offset % PATTERN_PERIOD];
}

/* Sends until every buffer on the way is full, and returns how much that took. */
static size_t flood(int socket)
{
    setsockopt(socket, SOL_SOCKET, SO_SNDBUF, &(int){CHUNK}, sizeof(int));
    size_t sent = 0;
    for (ssize_t count; (count = send(socket, pattern_at(sent), CHUNK, MSG_DONTWAIT)) > 0;) {
        sent += (size_t)count;
        assert_true(sent < 256 * MIB); /* or the relay is buffering */
        stage_settle();
    }
    assert_int_equal(errno, EAGAIN);
    return sent;
}

static void assert_receives_pattern(int socket, size_t length)
{
    for (size_t offset = 0; offset < length; offset += CHUNK)
        assert_receives(socket, span_of(pattern_at(offset), size_min(CHUNK, length - offset)));
}

/* Not files, which the log's thread closes when it likes. */
static size_t count_descriptors(void)
{
    AUTO_LISTING struct listing listing = {0};
    struct error error;
    assert_ok(listing_read(&listing, AT_FDCWD, "/proc/self/fd", "descriptors", &error), &error);
    size_t count = 0;
    for (size_t i = 0; i < listing.count; i++) {
        struct stat status;
        if (stat(harness_path("/proc/self/fd/%s", listing.entries[i]->d_name), &status) == 0)
            count += S_ISSOCK(status.st_mode) || S_ISFIFO(status.st_mode);
    }
    return count;
}

static void the_guest_may_half_close_and_still_listen(void **state)
{
    (void)state;
    struct listener listener = start();
    int guest = wire_ask(HOST, listener.port);
    wire_say(guest, "sent before the reply");
    shutdown(guest, SHUT_WR);
    assert_int_equal(wire_status(guest), 0);
    int server = wire_accept(listener);
    assert_hears(server, "sent before the reply");
    assert_ends(server, 0);
    wire_say(server, "answer");
    wire_close(server);
    assert_hears(guest, "answer");
    assert_ends(guest, 0);
    assert_outcome("closed", 21, 6);
    assert_int_equal(stage.closed_connections, 1);
}

static void the_server_may_speak_first_half_close_and_still_listen(void **state)
{
    (void)state;
    struct tunnel tunnel = wire_open(HOST, start());
    wire_say(tunnel.server, "220 ready");
    shutdown(tunnel.server, SHUT_WR);
    assert_hears(tunnel.guest, "220 ready");
    assert_ends(tunnel.guest, 0);
    wire_say(tunnel.guest, "Q");
    assert_hears(tunnel.server, "Q");
    stage_hang_up(tunnel.guest);
    assert_ends(tunnel.server, 0);
    assert_outcome("closed", 1, 9);
}

/* With more stalled flows than there are pipes, so that both kinds of window are used. */
static void slow_readers_stall_only_their_own_tunnels_and_lose_nothing(void **state)
{
    (void)state;
    struct listener listener = start();
    size_t descriptors = count_descriptors();
    struct tunnel slow[FLOW_MAX_PIPES / 2 + 1];
    size_t sent[COUNT_OF(slow)];
    size_t received[COUNT_OF(slow)];
    for (size_t i = 0; i < COUNT_OF(slow); i++) {
        slow[i] = wire_open(HOST, listener);
        sent[i] = flood(slow[i].guest);
        received[i] = flood(slow[i].server);
    }
    struct tunnel quick = wire_open(HOST, listener);
    wire_say(quick.guest, "ping");
    assert_hears(quick.server, "ping");
    stage_hang_up(quick.guest);
    assert_ends(quick.server, 0);
    wire_close(quick.server);

    for (size_t i = 0; i < COUNT_OF(slow); i++) {
        assert_receives_pattern(slow[i].guest, received[i]);
        stage_hang_up(slow[i].guest);
        stage_settle();
        assert_receives_pattern(slow[i].server, sent[i]);
        assert_ends(slow[i].server, 0);
        assert_outcome("agent_closed", sent[i], received[i]);
        wire_close(slow[i].server);
    }
    assert_int_equal(count_descriptors(), descriptors);
}

static void bytes_left_by_one_tunnel_never_reach_another(void **state)
{
    (void)state;
    struct listener listener = start();
    struct tunnel first = wire_open(HOST, listener);
    struct tunnel second = wire_open(HOST, listener);
    flood(first.server);
    stage_hang_up(first.guest);
    wire_await_receipts(3);
    wire_say(second.server, "its own");
    assert_hears(second.guest, "its own");
}

static void the_last_words_of_a_server_that_resets_are_passed_on(void **state)
{
    (void)state;
    struct tunnel tunnel = wire_open(HOST, start());
    flood(tunnel.guest);
    wire_say(tunnel.server, "413 too large");
    wire_close(tunnel.server);
    assert_hears(tunnel.guest, "413 too large");
    wire_await_receipts(2);
    assert_member(last_receipt(), "ended", "server_reset");
}

static void urgent_data_neither_stalls_nor_ends_the_stream(void **state)
{
    (void)state;
    struct tunnel tunnel = wire_open(HOST, start());
    wire_say(tunnel.server, "before ");
    assert_int_equal(send(tunnel.server, "!", 1, MSG_OOB), 1);
    wire_say(tunnel.server, "after");
    wire_close(tunnel.server);
    assert_hears(tunnel.guest, "before after");
}

static void the_byte_quota_counts_both_ways_and_cuts_at_its_limit(void **state)
{
    (void)state;
    stage_quota("net-bytes=10");
    struct listener listener = start();
    struct tunnel tunnel = wire_open(HOST, listener);
    wire_say(tunnel.guest, "1234");
    assert_hears(tunnel.server, "1234");
    wire_say(tunnel.server, "567890 and more");
    assert_hears(tunnel.guest, "567890");
    assert_ends(tunnel.guest, 0);
    assert_outcome("refused", 4, 6);
    assert_member(receipt_from_end(1), "reason", "net_bytes_quota");
    assert_member(receipt_from_end(1), "operation", "receive");
    assert_number(receipt_from_end(1), "tunnel_seq", 1);
    assert_int_equal(wire_status(wire_ask(HOST, listener.port)), EDQUOT);
}

static void a_tunnel_that_uses_the_quota_exactly_is_not_refused(void **state)
{
    (void)state;
    stage_quota("net-bytes=4");
    struct tunnel tunnel = wire_open(HOST, start());
    wire_say(tunnel.guest, "1234");
    shutdown(tunnel.guest, SHUT_WR);
    assert_hears(tunnel.server, "1234");
    wire_close(tunnel.server);
    wire_await_receipts(2);
    assert_outcome("closed", 4, 0);
}

static void a_rate_slows_a_tunnel_until_a_total_cuts_it(void **state)
{
    (void)state;
    stage_quota("net-bytes=6/s");
    stage_quota("net-bytes=10");
    struct tunnel tunnel = wire_open(HOST, start());
    uint64_t began = clock_monotonic();
    wire_say(tunnel.server, "1234567890 and more");
    assert_hears(tunnel.guest, "1234567890");
    assert_true(clock_monotonic() - began >= SECOND);
    assert_ends(tunnel.guest, 0);
    assert_outcome("refused", 0, 10);
    assert_int_equal(stage.refusals, 1);
}

static void a_tunnel_that_fills_the_rate_keeps_no_other_from_opening_or_moving(void **state)
{
    (void)state;
    stage_quota("net-bytes=16/s");
    struct listener listener = start();
    struct tunnel busy = wire_open(HOST, listener);
    flood(busy.server);
    struct tunnel other = wire_open(HOST, listener);
    wire_say(other.guest, "ping");
    assert_hears(other.server, "ping");
    stage_finish();
    assert_int_equal(stage.refusals, 0);
}

static void nothing_moves_after_a_revocation(void **state)
{
    (void)state;
    struct tunnel tunnel = wire_open(HOST, start());
    stage.gate.capabilities[0].revoked = true;
    wire_say(tunnel.guest, "late");
    assert_ends(tunnel.server, ECONNRESET);
    assert_outcome("refused", 0, 0);
    assert_member(receipt_from_end(1), "reason", "revoked");
}

static void a_tunnel_that_is_open_at_the_end_has_its_outcome(void **state)
{
    (void)state;
    struct tunnel tunnel = wire_open(HOST, start());
    wire_say(tunnel.guest, "ping");
    assert_hears(tunnel.server, "ping");
    stage_finish();
    assert_outcome("run_ended", 4, 0);
}

static void a_start_that_could_have_been_tls_is_passed_on_at_the_close(void **state)
{
    (void)state;
    struct tunnel tunnel = wire_open(HOST, start());
    wire_say(tunnel.guest, "\x16");
    shutdown(tunnel.guest, SHUT_WR);
    assert_hears(tunnel.server, "\x16");
    assert_ends(tunnel.server, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        wired(the_guest_may_half_close_and_still_listen),
        wired(the_server_may_speak_first_half_close_and_still_listen),
        wired(slow_readers_stall_only_their_own_tunnels_and_lose_nothing),
        wired(bytes_left_by_one_tunnel_never_reach_another),
        wired(the_last_words_of_a_server_that_resets_are_passed_on),
        wired(urgent_data_neither_stalls_nor_ends_the_stream),
        wired(the_byte_quota_counts_both_ways_and_cuts_at_its_limit),
        wired(a_tunnel_that_uses_the_quota_exactly_is_not_refused),
        wired(a_rate_slows_a_tunnel_until_a_total_cuts_it),
        wired(a_tunnel_that_fills_the_rate_keeps_no_other_from_opening_or_moving),
        wired(nothing_moves_after_a_revocation),
        wired(a_tunnel_that_is_open_at_the_end_has_its_outcome),
        wired(a_start_that_could_have_been_tls_is_passed_on_at_the_close),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
