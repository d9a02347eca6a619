/* The decision on a tunnel, and the dial. */
#include <errno.h>

#include "broker/state.h"
#include "tests/broker/wire.h"

static void assert_is_refused(const char *host, struct listener listener, int status,
                              const char *check, const char *reason)
{
    assert_int_equal(wire_status(wire_ask(host, listener.port)), status);
    assert_refused("net.connect", harness_path("%s:%u", host, listener.port), check);
    assert_member(last_receipt(), "reason", reason);
    assert_not_dialled(listener);
}

/* Grants mock.test, and answers for it with the listener's address. */
static struct listener start_mock(void)
{
    struct listener listener = wire_listen("127.0.0.1", 0);
    wire_grant("mock.test", listener.port);
    wire_resolve("*.test=127.0.0.1");
    stage_start();
    return listener;
}

static void one_receipt_holds_the_name_asked_for_and_the_address(void **state)
{
    (void)state;
    struct listener listener = start_mock();
    wire_open("Mock.Test.", listener);
    assert_int_equal(receipt_count(), 1);
    assert_allowed("net.connect", harness_path("Mock.Test.:%u", listener.port));
    assert_member(last_receipt(), "ip", "127.0.0.1");
    assert_member(last_receipt(), "resolver", "operator");
}

static void an_answer_for_a_name_does_not_grant_it_or_its_address(void **state)
{
    (void)state;
    struct listener listener = start_mock();
    assert_is_refused("other.test", listener, EACCES, "capability", "outside_scope");
    assert_member(last_receipt(), "ip", "(absent)");
    assert_is_refused("127.0.0.1", listener, EACCES, "capability", "outside_scope");
    assert_is_refused("mock.test\r\n", listener, EACCES, "capability", "malformed_resource");
    assert_int_equal(stage_request(stage_connect(), CHANNEL_CONNECT, ""), EACCES);
    assert_int_equal(wire_status(wire_ask("[0000:0:0:0:0:0:0:0001]", listener.port)), EACCES);
    assert_refused("net.connect", harness_path("[::1]:%u", listener.port), "capability");
}

static void policy_sees_the_name_first_without_an_address(void **state)
{
    (void)state;
    stage.policy = "permit (principal, action, resource) when { resource has ip };";
    assert_is_refused("mock.test", start_mock(), EACCES, "policy", "policy_no_permit");
    assert_member(last_receipt(), "ip", "(absent)");
}

static void policy_then_sees_the_address(void **state)
{
    (void)state;
    stage.policy = "permit (principal, action, resource is Endpoint) unless { resource has ip && "
                   "resource.ip.isLoopback() };";
    assert_is_refused("mock.test", start_mock(), EACCES, "policy", "policy_no_permit");
    assert_int_equal(receipt_count(), 1);
    assert_member(last_receipt(), "ip", "127.0.0.1");
}

static void a_rule_that_asks_for_approval_refuses_at_the_proof(void **state)
{
    (void)state;
    stage.policy = "@approval(\"ask\") permit (principal, action, resource);";
    assert_is_refused("mock.test", start_mock(), EACCES, "proof", "approval_required");
}

static void the_two_decisions_count_as_one_connection(void **state)
{
    (void)state;
    stage_quota("connections=2");
    struct listener listener = start_mock();
    wire_open("mock.test", listener);
    wire_open("mock.test", listener);
    assert_is_refused("mock.test", listener, EDQUOT, "quota", "connections_quota");
}

static void a_wildcard_reaches_neither_this_machine_nor_our_own_names(void **state)
{
    (void)state;
    struct listener listener = wire_listen("127.0.0.1", 0);
    wire_grant("*", listener.port);
    wire_resolve("*.internal=127.0.0.1");
    stage_start();
    assert_is_refused("127.0.0.1", listener, EACCES, "capability", "outside_scope");
    assert_is_refused("localhost", listener, EACCES, "capability", "private_address");
    assert_is_refused("a.localhost", listener, EACCES, "capability", "private_address");
    assert_is_refused("a" CHANNEL_DOMAIN, listener, EACCES, "capability", "outside_scope");
}

static struct listener start_with_name_and_address(void)
{
    struct listener listener = wire_listen("127.0.0.1", 0);
    wire_grant("localhost", listener.port);
    wire_grant("127.0.0.1", listener.port);
    stage_start();
    return listener;
}

static void a_name_reaches_a_private_address_while_a_grant_gives_it(void **state)
{
    (void)state;
    struct listener listener = start_with_name_and_address();
    wire_open("127.0.0.1", listener);
    struct tunnel tunnel = wire_open("localhost", listener);

    stage.gate.capabilities[1].revoked = true;
    assert_is_refused("localhost", listener, EACCES, "capability", "private_address");
    wire_say(tunnel.guest, "late");
    assert_ends(tunnel.server, ECONNRESET);
    assert_member(receipt_from_end(1), "reason", "revoked");
}

static void a_delegate_gets_no_help_from_the_other_grants(void **state)
{
    (void)state;
    struct listener listener = start_with_name_and_address();
    const char *const hosts[] = {"localhost", "127.0.0.1"};
    const uint32_t statuses[] = {EACCES, EPERM}; /* the second is not within what was handed over */
    for (size_t i = 0; i < COUNT_OF(hosts); i++) {
        int guest = wire_ask(hosts[i], listener.port);
        stage.broker->connections->delegated = &stage.gate.capabilities[0];
        assert_int_equal(wire_status(guest), statuses[i]);
    }
    assert_member(last_receipt(), "reason", "private_address");
    assert_not_dialled(listener);
}

static void each_address_that_is_dialled_has_a_decision_of_its_own(void **state)
{
    (void)state;
    stage.policy = "permit (principal, action, resource is Endpoint)"
                   "unless { resource has ip && resource.ip == ip(\"127.0.0.2\") };";
    struct listener open = wire_listen("127.0.0.4", 0);
    struct listener forbidden = wire_listen("127.0.0.2", open.port);
    wire_bind("127.0.0.3", open.port, SOCK_STREAM);
    wire_grant("mock.test", open.port);
    wire_resolve("mock.test=127.0.0.2,127.0.0.3,127.0.0.4");
    stage_start();
    wire_open("mock.test", open);
    assert_not_dialled(forbidden);
    assert_int_equal(receipt_count(), 3);
    assert_member(receipt_from_end(2), "ip", "127.0.0.3");
    assert_member(receipt_from_end(1), "error", "ECONNREFUSED");
    assert_member(receipt_from_end(0), "ip", "127.0.0.4");
}

static void a_closed_port_is_told_to_the_guest(void **state)
{
    (void)state;
    struct listener closed = wire_bind("127.0.0.1", 0, SOCK_STREAM);
    wire_grant("127.0.0.1", closed.port);
    stage_start();
    int guest = wire_ask("127.0.0.1", closed.port);
    assert_int_equal(wire_status(guest), ECONNREFUSED);
    assert_ends(guest, 0);
    assert_int_equal(receipt_count(), 2);
    assert_member(last_receipt(), "error", "ECONNREFUSED");
}

/* The listener is the proxy. What is asked of it goes no further. */
static struct listener start_proxy(const char *credentials)
{
    struct listener proxy = wire_listen("127.0.0.1", 0);
    stage.settings.upstream_proxy = harness_path("http://%s127.0.0.1:%u", credentials, proxy.port);
    wire_grant("*", 443);
    wire_resolve("pinned.test=[::1]");
    stage_start();
    return proxy;
}

static void a_proxy_is_given_the_name_and_the_receipt_says_so(void **state)
{
    (void)state;
    struct listener proxy = start_proxy("Aladdin:open%20sesame@");
    int guest = wire_ask("Mock.test", 443);
    wire_say(guest, "early");
    int server = wire_accept(proxy);
    assert_hears(server, "CONNECT mock.test:443 HTTP/1.1\r\nHost: mock.test:443\r\n"
                         "Proxy-Authorization: Basic QWxhZGRpbjpvcGVuIHNlc2FtZQ==\r\n\r\n");
    wire_say(server, "HTTP/1.1 200 Connection");
    stage_settle();
    wire_say(server, " established\r\n\r\nbanner");
    assert_int_equal(wire_status(guest), 0);
    assert_hears(guest, "banner");
    assert_hears(server, "early");
    assert_member(last_receipt(), "resolver", "proxy");
    assert_member(last_receipt(), "ip", "(absent)");
    assert_member(last_receipt(), "proxy", harness_path("127.0.0.1:%u", proxy.port));
}

static void a_proxy_is_given_the_address_where_one_was_judged(void **state)
{
    (void)state;
    struct listener proxy = start_proxy("");
    assert_int_equal(wire_status(wire_ask("localhost", 443)), EACCES);
    assert_not_dialled(proxy);
    wire_ask("pinned.test", 443);
    assert_hears(wire_accept(proxy), "CONNECT [::1]:443 HTTP/1.1\r\nHost: [::1]:443\r\n\r\n");
    assert_member(last_receipt(), "ip", "::1");
    stage_finish();
    assert_member(last_receipt(), "error", "abandoned");
}

static void what_a_proxy_says_in_refusing_does_not_reach_the_guest(void **state)
{
    (void)state;
    struct listener proxy = start_proxy("");
    int guest = wire_ask("mock.test", 443);
    wire_say(wire_accept(proxy), "HTTP/1.1 407 No\r\nContent-Length: 4\r\n\r\npage");
    assert_int_equal(wire_status(guest), ECONNREFUSED);
    assert_ends(guest, 0);
    assert_member(last_receipt(), "error", "proxy_refused");
    assert_number(last_receipt(), "proxy_status", 407);

    guest = wire_ask("mock.test", 443);
    wire_close(wire_accept(proxy));
    assert_int_equal(wire_status(guest), ENETUNREACH);
    assert_contains(json_get_string(last_receipt(), "error"), "proxy_");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        wired(one_receipt_holds_the_name_asked_for_and_the_address),
        wired(an_answer_for_a_name_does_not_grant_it_or_its_address),
        wired(policy_sees_the_name_first_without_an_address),
        wired(policy_then_sees_the_address),
        wired(a_rule_that_asks_for_approval_refuses_at_the_proof),
        wired(the_two_decisions_count_as_one_connection),
        wired(a_wildcard_reaches_neither_this_machine_nor_our_own_names),
        wired(a_name_reaches_a_private_address_while_a_grant_gives_it),
        wired(a_delegate_gets_no_help_from_the_other_grants),
        wired(each_address_that_is_dialled_has_a_decision_of_its_own),
        wired(a_closed_port_is_told_to_the_guest),
        wired(a_proxy_is_given_the_name_and_the_receipt_says_so),
        wired(a_proxy_is_given_the_address_where_one_was_judged),
        wired(what_a_proxy_says_in_refusing_does_not_reach_the_guest),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
