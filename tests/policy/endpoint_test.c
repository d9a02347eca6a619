/* Endpoints and addresses, on the decision alone: nothing here opens a socket. */
#include "policy/gate.h"
#include "policy/scope.h"
#include "tests/harness.h"

/* The gate's answer when a name under the grant `*:*` resolves to `address`. */
static const char *reason_for(const char *address, bool is_given)
{
    struct error error;
    AUTO_GRANTS struct grants grants = {0};
    assert_ok(grants_add(&grants, "network=*:*", &error), &error);
    struct policy_set policies = {0};
    AUTO_GATE struct gate gate = {
        .grants = &grants, .policies = &policies, .quotas = quotas_default()};
    gate_open(&gate);
    struct request request = {
        gate.capabilities, ACTION_NET_CONNECT,
        .endpoint = {.text = span_of_string("mock.test:80"), .ip_is_given = is_given}};
    assert_true(ip_parse(span_of_string(address), &request.endpoint.ip));
    return reason_name(gate_decide(&gate, &request, 1, 0).reason);
}

static void assert_all(const char *addresses, const char *expected)
{
    for (struct reader words = reader_of(span_of_string(addresses)); !reader_done(&words);) {
        AUTO_FREE char *address = span_to_string(reader_until(&words, ' '));
        if (strcmp(reason_for(address, false), expected) != 0)
            fail_msg("%s is not %s", address, expected);
        assert_string_equal(reason_for(address, true), "allowed");
    }
}

static void private_and_metadata_addresses_are_refused_unless_given(void **state)
{
    (void)state;
    assert_all(
        "0.0.0.0 0.255.255.255 10.0.0.0 10.255.255.255 100.64.0.0 100.127.255.255 127.0.0.1 "
        "127.255.255.255 169.254.0.0 172.16.0.0 172.31.255.255 192.168.0.0 192.168.255.255 "
        "192.0.2.1 198.18.0.0 198.19.255.255 224.0.0.1 240.0.0.0 255.255.255.255 "
        "169.254.169.254 169.254.170.2 100.100.100.200 192.0.0.192 168.63.129.16 "
        ":: ::1 fc00:: fd00:ec2::254 fe80::1 fec0::1 ff02::1 100::1 2001:db8::1 3fff::1 5f00::1",
        "private_address");
}

static void the_neighbours_of_those_ranges_are_public(void **state)
{
    (void)state;
    assert_all(
        "1.0.0.0 9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 126.255.255.255 128.0.0.0 "
        "169.253.255.255 169.255.0.0 172.15.255.255 172.32.0.0 192.167.255.255 192.169.0.0 "
        "198.17.255.255 198.20.0.0 223.255.255.255 2001:200:: 2001:db9:: 2003:: 2a00::1",
        "allowed");
}

static void an_ipv4_address_inside_an_ipv6_one_hides_nothing(void **state)
{
    (void)state;
    assert_all("::ffff:127.0.0.1 ::ffff:a9fe:a9fe ::127.0.0.1 ::ffff:0:10.0.0.1 64:ff9b::10.0.0.1 "
               "64:ff9b::169.254.169.254 64:ff9b:1::11.0.0.1 2002:7f00:1:: 2001::80ff:fffe",
               "private_address");
    assert_all("::ffff:11.0.0.1 64:ff9b::11.0.0.1", "allowed");
}

static void an_endpoint_has_one_spelling(void **state)
{
    (void)state;
    const char *const cases[][2] = {
        {"Mock.TEST.:0443", "mock.test:443"},   {"_a-b.0x1g:1", "_a-b.0x1g:1"},
        {"1.2.3.4.test:80", "1.2.3.4.test:80"}, {"[0:0::0001]:65535", "[::1]:65535"},
        {"[::FFFF:7f00:1]:80", "127.0.0.1:80"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct endpoint endpoint;
        struct error error;
        assert_ok(endpoint_parse(span_of_string(cases[i][0]), &endpoint, &error), &error);
        AUTO_BUFFER struct buffer text = {0};
        endpoint_put(&text, &endpoint);
        assert_string_equal(buffer_string(&text), cases[i][1]);
    }
}

static void assert_malformed(struct span text)
{
    if (scope_is_resource(CLASS_NETWORK, text))
        fail_msg("%.*s was taken for an endpoint", (int)text.length, text.data);
}

static void what_a_resolver_might_read_as_a_number_is_no_name(void **state)
{
    (void)state;
    const char *const hosts[] = {
        "2130706433", "0x7f000001",   "0X7F.1", "0177.0.0.1", "127.1", "127.0.0.01",  "127.0.0.1.",
        "1.2.3.4.5",  "256.0.0.1",    "0",      "a.0x",       "::1",   "[127.0.0.1]", "[::1",
        "[::1]x",     "[fe80::1%lo]", "[]",     "127.0.0.1 x"};
    for (size_t i = 0; i < COUNT_OF(hosts); i++)
        assert_malformed(span_of_string(harness_path("%s:80", hosts[i])));
}

static void a_name_is_ascii_labels_of_bounded_length(void **state)
{
    (void)state;
    const char *const texts[] = {"",       ":80",    ".:80", "a..b:80", ".a:80", "a..:80",
                                 "a",      "a:",     "a:0",  "a:65536", "a:+80", "a:80\r\n",
                                 "u@a:80", "a/b:80", "*:80", "*.a:80",  "a:*",   "caf\xc3\xa9:80"};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        assert_malformed(span_of_string(texts[i]));
    assert_malformed(span_of("a\0b:80", 6));
    assert_malformed(span_of("127.0.0.1\0b:80", 14));
    assert_malformed(span_of_string(harness_path("%064d.test:80", 0)));
    const char *labels = harness_path("%063d.%063d.%063d.%056d", 0, 0, 0, 0);
    assert_true(
        scope_is_resource(CLASS_NETWORK, span_of_string(harness_path("%s.test:80", labels))));
    assert_malformed(span_of_string(harness_path("%s.tests:80", labels)));
}

static void a_wildcard_holds_whole_labels_and_no_private_address(void **state)
{
    (void)state;
    const struct {
        const char *scope;
        const char *inner;
        bool holds;
    } cases[] = {
        {"a.test:80", "A.test.:80", true},
        {"a.test:80", "a.test:81", false},
        {"a.test:80", "b.a.test:80", false},
        {"a.test:*", "a.test:81", true},
        {"a.test:80", "a.test:*", false},
        {"*.a.test:80", "c.b.a.test:80", true},
        {"*.a.test:80", "a.test:80", false},
        {"*.a.test:80", "ba.test:80", false},
        {"*.a.test:80", "b.a.test.c:80", false},
        {"*.a.test:80", "*.b.a.test:80", true},
        {"*.a.test:80", "*.a.test:80", true},
        {"*.a.test:80", "*.test:80", false},
        {"*.a.test:80", "*:80", false},
        {"*.a.test:80", "11.0.0.1:80", false},
        {"*:80", "*:80", true},
        {"*:80", "11.0.0.1:80", true},
        {"*:80", "10.0.0.1:80", false},
        {"*:80", "[::ffff:10.0.0.1]:80", false},
        {"*.0.0.1:80", "10.0.0.1:80", false},
        {"10.0.0.1:80", "[::ffff:10.0.0.1]:80", true},
        {"a*.test:80", "ab.test:80", false},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        if (scope_holds(CLASS_NETWORK, cases[i].scope, span_of_string(cases[i].inner)) !=
            cases[i].holds)
            fail_msg("%s in %s", cases[i].inner, cases[i].scope);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(private_and_metadata_addresses_are_refused_unless_given),
        cmocka_unit_test(the_neighbours_of_those_ranges_are_public),
        cmocka_unit_test(an_ipv4_address_inside_an_ipv6_one_hides_nothing),
        cmocka_unit_test(an_endpoint_has_one_spelling),
        cmocka_unit_test(what_a_resolver_might_read_as_a_number_is_no_name),
        cmocka_unit_test(a_name_is_ascii_labels_of_bounded_length),
        cmocka_unit_test(a_wildcard_holds_whole_labels_and_no_private_address),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
