/*
 * The host's real resolver, against a stub name server. The whole program lives in network and
 * mount namespaces of its own, where even the public address is on its loopback interface.
 */
#include <errno.h>
#include <net/if.h>
#include <poll.h>
#include <sched.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <unistd.h>

#include "tests/broker/wire.h"

#define PUBLIC "11.0.0.1"
#define PUBLIC_IPV6 "2a00::1"
#define DNS_PORT 53
#define DNS_HEADER_SIZE 12
#define TYPE_A 1

static bool is_isolated;
static struct listener name_server;

static bool write_setting(const char *path, const char *text)
{
    FILE *file = fopen(path, "we");
    return file && (fputs(text, file) >= 0) + (fclose(file) == 0) == 2;
}

static bool replace_file(const char *path, const char *text)
{
    const char *ours = harness_path("%s/file", harness_scratch());
    return write_setting(ours, text) && mount(ours, path, NULL, MS_BIND, NULL) == 0;
}

static bool raise_interfaces(void)
{
    AUTO_FD int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    struct ifreq loopback = {.ifr_name = "lo", .ifr_flags = IFF_UP};
    struct ifreq alias = {.ifr_name = "lo:1"};
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = inet_addr(PUBLIC)};
    memcpy(&alias.ifr_addr, &address, sizeof address);
    return ioctl(fd, SIOCSIFFLAGS, &loopback) == 0 && ioctl(fd, SIOCSIFADDR, &alias) == 0;
}

static bool isolate(void)
{
    const char *user = harness_path("0 %u 1", geteuid());
    const char *group = harness_path("0 %u 1", getegid());
    /* A caching daemon's socket would lead out of the namespace. */
    return unshare(CLONE_NEWUSER | CLONE_NEWNET | CLONE_NEWNS) == 0 &&
           write_setting("/proc/self/setgroups", "deny") &&
           write_setting("/proc/self/uid_map", user) &&
           write_setting("/proc/self/gid_map", group) &&
           (mount("none", "/var/run/nscd", "tmpfs", 0, NULL) == 0 || errno == ENOENT) &&
           replace_file("/etc/nsswitch.conf", "hosts: dns\n") &&
           replace_file("/etc/resolv.conf",
                        "nameserver 127.0.0.1\nsearch .\noptions timeout:30 attempts:1\n") &&
           raise_interfaces();
}

static struct listener start(void)
{
    if (!is_isolated) {
        print_message("this user cannot make network and mount namespaces\n");
        skip();
    }
    name_server = wire_bind("127.0.0.1", DNS_PORT, SOCK_DGRAM);
    struct listener listener = wire_listen(PUBLIC, 0);
    wire_grant("*.test", listener.port);
    stage_start();
    return listener;
}

/* The query, marked as a response, with a record for the address of its type (RFC 1035, 4.1). */
static void answer_query(const char *ipv4, const char *ipv6)
{
    uint8_t query[512];
    struct sockaddr_in asker;
    wire_await(name_server.socket, POLLIN);
    ssize_t length = recvfrom(name_server.socket, query, sizeof query, 0, (struct sockaddr *)&asker,
                              &(socklen_t){sizeof asker});
    assert_true(length > DNS_HEADER_SIZE);
    uint8_t type = query[length - 3];
    const char *text = type == TYPE_A ? ipv4 : ipv6;
    uint8_t size = type == TYPE_A ? 4 : 16;

    AUTO_BUFFER struct buffer reply = {0};
    buffer_put(&reply, span_of(query, (size_t)length));
    buffer_patch(&reply, 2, span_of((uint8_t[]){0x81, 0x80, 0, 1, 0, text != NULL}, 6));
    if (text) {
        struct ip_address ip;
        assert_true(ip_parse(span_of_string(text), &ip));
        const uint8_t record[] = {0xc0, DNS_HEADER_SIZE, 0, type, 0, 1, 0, 0, 0, 0, 0, size};
        buffer_put(&reply, span_of(record, sizeof record));
        buffer_put(&reply, span_of(ip.bytes, size));
    }
    assert_true(sendto(name_server.socket, reply.data, reply.length, 0, (struct sockaddr *)&asker,
                       sizeof asker) > 0);
}

struct zone {
    struct watch watch;
    const char *ipv4;
    const char *ipv6;
};

static void query_ready(struct watch *watch, uint32_t events)
{
    (void)events;
    struct zone *zone = CONTAINER_OF(watch, struct zone, watch);
    answer_query(zone->ipv4, zone->ipv6);
}

static uint32_t connect_with_answer(struct listener listener, const char *ipv4, const char *ipv6)
{
    struct zone zone = {{.fd = name_server.socket, .ready = query_ready}, ipv4, ipv6};
    struct error error;
    assert_ok(loop_watch(&stage.loop, &zone.watch, EPOLLIN, &error), &error);
    uint32_t status = wire_status(wire_ask("mock.test", listener.port));
    loop_unwatch(&stage.loop, &zone.watch);
    return status;
}

static void a_name_that_turns_private_is_refused_with_no_connect(void **state)
{
    (void)state;
    struct listener public = start();
    struct listener private = wire_listen("127.0.0.1", public.port);
    assert_int_equal(connect_with_answer(public, PUBLIC, NULL), 0);
    wire_accept(public);
    assert_member(last_receipt(), "ip", PUBLIC);
    assert_member(last_receipt(), "resolver", "host");

    assert_int_equal(connect_with_answer(public, "127.0.0.1", NULL), EACCES);
    assert_refused("net.connect", harness_path("mock.test:%u", public.port), "capability");
    assert_member(last_receipt(), "reason", "private_address");
    assert_member(last_receipt(), "ip", "127.0.0.1");
    assert_int_equal(receipt_count(), 2);
    assert_not_dialled(private);
    assert_not_dialled(public);
}

static void of_two_addresses_the_one_that_can_be_reached_and_is_allowed_is_dialled(void **state)
{
    (void)state;
    struct listener listener = start();
    assert_int_equal(connect_with_answer(listener, PUBLIC, PUBLIC_IPV6), 0);
    assert_member(last_receipt(), "ip", PUBLIC);
    assert_int_equal(connect_with_answer(listener, PUBLIC, "::1"), 0);
    assert_member(last_receipt(), "ip", PUBLIC);
    assert_int_equal(receipt_count(), 2);
}

static void a_name_that_does_not_resolve_has_its_receipts(void **state)
{
    (void)state;
    assert_int_equal(connect_with_answer(start(), NULL, NULL), EHOSTUNREACH);
    assert_int_equal(receipt_count(), 2);
    assert_member(receipt_from_end(1), "decision", "allow");
    assert_member(receipt_from_end(1), "ip", "(absent)");
    assert_member(last_receipt(), "error", "unresolved");
}

static void a_name_that_is_refused_is_never_looked_up(void **state)
{
    (void)state;
    struct listener listener = start();
    assert_int_equal(wire_status(wire_ask("secret.invalid", listener.port)), EACCES);
    assert_not_dialled(name_server);
}

static void a_grant_that_is_revoked_during_the_lookup_is_refused(void **state)
{
    (void)state;
    struct listener listener = start();
    int guest = wire_ask("mock.test", listener.port);
    answer_query(PUBLIC, NULL);
    stage.gate.capabilities[0].revoked = true;
    answer_query(PUBLIC, NULL);
    assert_int_equal(wire_status(guest), EACCES);
    assert_not_dialled(listener);
}

/* The proxy has a name, and is on another machine. */
static void this_machine_is_reached_past_a_proxy_that_is_elsewhere(void **state)
{
    (void)state;
    stage.settings.upstream_proxy = "http://proxy.test:3128";
    struct listener local = wire_listen("127.0.0.1", 0);
    wire_grant("127.0.0.1", local.port);
    struct listener far = start();
    struct listener proxy = wire_listen(PUBLIC, 3128);
    wire_open("127.0.0.1", local);
    assert_member(last_receipt(), "proxy", "(absent)");

    wire_ask("mock.test", far.port);
    answer_query(PUBLIC, NULL);
    answer_query(PUBLIC, NULL);
    assert_hears(wire_accept(proxy), "CONNECT mock.test:");
}

/* Last, as it leaves the resolver's threads waiting. */
static void lookups_that_hang_delay_nothing_and_are_recorded(void **state)
{
    (void)state;
    const int count = 40; /* more than there are threads */
    wire_resolve("given.test=" PUBLIC);
    struct listener listener = start();
    for (int i = 0; i < count; i++)
        wire_ask("mock.test", listener.port);
    wire_await(name_server.socket, POLLIN);
    wire_open("given.test", listener);
    stage_finish();
    assert_int_equal(receipt_count(), 2 * (count + 1));
    assert_member(receipt_from_end(1), "resource", harness_path("mock.test:%u", listener.port));
    assert_member(last_receipt(), "error", "abandoned");
}

int main(void)
{
    is_isolated = isolate();
    const struct CMUnitTest tests[] = {
        wired(a_name_that_turns_private_is_refused_with_no_connect),
        wired(of_two_addresses_the_one_that_can_be_reached_and_is_allowed_is_dialled),
        wired(a_name_that_does_not_resolve_has_its_receipts),
        wired(a_name_that_is_refused_is_never_looked_up),
        wired(a_grant_that_is_revoked_during_the_lookup_is_refused),
        wired(this_machine_is_reached_past_a_proxy_that_is_elsewhere),
        wired(lookups_that_hang_delay_nothing_and_are_recorded),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
