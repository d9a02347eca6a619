#include <stdlib.h>
#include <string.h>

#include "support/file.h"
#include "tests/policy/fixture.h"

#define NOTES "/workspace/notes.txt"
#define ALLOWED "allow allowed"
#define assert_read(fixture, path, expected) \
    assert_string_equal(fixture_ask(fixture, ACTION_FS_READ, path), expected)

static void a_capability_covers_only_its_scope_and_rights(void **state)
{
    (void)state;
    AUTO_FIXTURE struct fixture fixture = {0};
    fixture_open(&fixture, (struct fixture_options){.read_only = true});
    assert_read(&fixture, NOTES, ALLOWED);
    assert_read(&fixture, "/workspace/\xff\xfe\n*", ALLOWED);
    assert_string_equal(fixture_ask(&fixture, ACTION_FS_LIST, "/workspace"), ALLOWED);
    assert_string_equal(fixture_ask(&fixture, ACTION_FS_WRITE, NOTES),
                        "deny capability missing_right");
    assert_string_equal(fixture_ask(&fixture, ACTION_FS_DELETE, NOTES),
                        "deny capability missing_right");
    assert_read(&fixture, "/workspace2/a", "deny capability outside_scope");
    assert_read(&fixture, "/", "deny capability outside_scope");

    const char *const malformed[] = {"",
                                     "workspace/a",
                                     "/workspace/../etc",
                                     "/workspace/./a",
                                     "/workspace//a",
                                     "/workspace/",
                                     "/workspace/.."};
    for (size_t i = 0; i < COUNT_OF(malformed); i++)
        assert_read(&fixture, malformed[i], "deny capability malformed_resource");
    struct request request = fixture_request(&fixture, ACTION_FS_READ, NOTES);
    request.file.path = span_of("/workspace/.env\0.example", 24);
    assert_string_equal(fixture_decide(&fixture, request), "deny capability malformed_resource");

    request.file = (struct file_resource){.path = span_of_string(NOTES), .reserved = true};
    assert_string_equal(fixture_decide(&fixture, request), "deny capability reserved");
    request.capability = gate_find(&fixture.gate, CLASS_NETWORK, span_of_string("/workspace"));
    assert_string_equal(fixture_decide(&fixture, request), "deny capability not_granted");
}

static void the_operator_and_the_publisher_must_both_permit(void **state)
{
    (void)state;
    AUTO_FIXTURE struct fixture fixture = {0};
    fixture_open(
        &fixture,
        (struct fixture_options){
            .policy =
                "// first\npermit (principal, action, resource in File::\"/workspace/src\");\n"
                "@id(\"no-keys\") forbid (principal, action, resource) when { resource.name like "
                "\"*.key\" };",
            .publisher = "permit (principal, action == Action::\"fs.read\", resource);\n"
                         "forbid (principal, action, resource) when { resource.name == \"own\" };",
        });
    assert_read(&fixture, "/workspace/src/a/b.c", "allow allowed policy.cedar:2");
    assert_read(&fixture, "/workspace/src", "allow allowed policy.cedar:2");
    assert_read(&fixture, "/workspace/src2", "deny policy policy_no_permit");
    assert_read(&fixture, "/workspace/src/\xff.key", "deny policy policy_forbids no-keys");
    assert_read(&fixture, "/workspace/src/.env", "deny policy pack_forbids secrets.env");
    assert_read(&fixture, "/workspace/src/own", "deny policy publisher_forbids publisher.cedar:2");
    assert_string_equal(fixture_ask(&fixture, ACTION_FS_WRITE, "/workspace/src/a"),
                        "deny policy publisher_no_permit");
}

static void an_empty_policy_permits_nothing(void **state)
{
    (void)state;
    AUTO_FIXTURE struct fixture fixture = {0};
    fixture_open(&fixture, (struct fixture_options){.policy = "", .publisher = PERMIT_ALL});
    assert_read(&fixture, NOTES, "deny policy policy_no_permit");
}

static void policy_sees_the_agent_and_the_file(void **state)
{
    (void)state;
    AUTO_FIXTURE struct fixture fixture = {0};
    fixture_open(&fixture,
                 (struct fixture_options){
                     .host_folder = "Project",
                     .policy =
                         "permit (principal == "
                         "Agent::\"sha256:"
                         "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad\","
                         "action, resource == File::\"/workspace/A\") when {"
                         "principal.name == \"tidy\" && principal.version like \"1.*\" && "
                         "principal.publisher == \"ed25519:0a\" &&"
                         "resource.path == \"/workspace/A\" && resource.name == \"A\" && "
                         "resource.links == 1 &&"
                         "resource.kind == \"file\" && resource.host_path like \"/*/project/a\" && "
                         "resource.host_name == \"a\" && resource in File::\"/\" };",
                 });
    assert_read(&fixture, "/workspace/A", "allow allowed policy.cedar:1");
}

static void a_rule_in_error_denies(void **state)
{
    (void)state;
    const char *const policies[] = {
        PERMIT_ALL "forbid (principal, action, resource) when { resource.port == 22 };",
        PERMIT_ALL
        "permit (principal, action, resource) when { resource.links + 9223372036854775807 > 0 };",
    };
    for (size_t i = 0; i < COUNT_OF(policies); i++) {
        AUTO_FIXTURE struct fixture fixture = {0};
        fixture_open(&fixture, (struct fixture_options){.policy = policies[i]});
        assert_read(&fixture, NOTES, "deny policy rule_error policy.cedar:2");
    }
}

static void no_broader_permit_excuses_an_approval(void **state)
{
    (void)state;
    const char *asks = PERMIT_ALL "@approval(\"a person\") permit (principal, action == "
                                  "Action::\"fs.delete\", resource);\n" PERMIT_ALL;
    for (int by_publisher = 0; by_publisher < 2; by_publisher++) {
        AUTO_FIXTURE struct fixture fixture = {0};
        fixture_open(&fixture,
                     (struct fixture_options){.policy = by_publisher ? PERMIT_ALL : asks,
                                              .publisher = by_publisher ? asks : PERMIT_ALL});
        assert_read(&fixture, NOTES, "allow allowed policy.cedar:1");
        struct request rename[] = {
            fixture_request(&fixture, ACTION_FS_READ, NOTES),
            fixture_request(&fixture, ACTION_FS_DELETE, NOTES),
            fixture_request(&fixture, ACTION_FS_WRITE, "/workspace/new"),
        };
        struct decision decision = gate_decide(&fixture.gate, rename, COUNT_OF(rename), NOW);
        assert_contains(fixture_describe(decision), "require_approval proof approval_required");
        assert_string_equal(decision.rule, by_publisher ? "publisher.cedar:2" : "policy.cedar:2");
        assert_int_equal(decision.request, 1);
    }
}

static const char *present(const struct fixture *fixture, const struct capability *capability)
{
    struct request request = fixture_request(fixture, ACTION_FS_READ, "/workspace/src/a");
    request.capability = capability;
    return fixture_decide(fixture, request);
}

/*
 * Presents a capability of three links, after `change` to the `root`, the `middle` or the `leaf`.
 */
#define assert_chain(fixture, change, expected)                   \
    do {                                                          \
        struct capability root = (fixture)->gate.capabilities[0]; \
        struct capability middle = root;                          \
        middle.parent = &root;                                    \
        middle.scope = "/workspace/src";                          \
        struct capability leaf = middle;                          \
        leaf.parent = &middle;                                    \
        (change);                                                 \
        assert_string_equal(present(fixture, &leaf), expected);   \
    } while (0)

static void a_chain_must_lead_back_to_the_operators_grant(void **state)
{
    (void)state;
    AUTO_FIXTURE struct fixture fixture = {0};
    fixture_open(&fixture, (struct fixture_options){.read_only = true});
    struct grant forged = fixture.grants.items[0];
    assert_chain(&fixture, leaf.expires = NOW + 1, ALLOWED);
    assert_chain(&fixture, leaf.expires = NOW, "deny capability expired");
    assert_chain(&fixture, leaf.revoked = true, "deny capability revoked");
    assert_chain(&fixture, root.revoked = true, "deny proof chain_revoked");
    assert_chain(&fixture, middle.expires = NOW, "deny proof chain_expired");
    assert_chain(&fixture, middle.launch.bytes[0] ^= 1, "deny proof chain_foreign");
    assert_chain(&fixture, middle.expires = NOW + 1, "deny proof chain_widened");
    assert_chain(&fixture, leaf.scope = "/workspace", "deny proof chain_widened");
    assert_chain(&fixture, leaf.rights |= RIGHT_WRITE, "deny proof chain_widened");
    assert_chain(&fixture, root.rights |= RIGHT_WRITE, "deny proof chain_widened");
    assert_chain(&fixture, root.scope = "/", "deny proof chain_widened");
    assert_chain(&fixture, middle.class = CLASS_NETWORK, "deny proof chain_widened");
    assert_chain(&fixture, root.grant = &forged, "deny proof chain_unrooted");
    assert_chain(&fixture, root.grant = middle.grant = leaf.grant = &forged,
                 "deny proof chain_unrooted");
    assert_chain(&fixture, root.parent = &leaf, "deny proof chain_too_deep");

    struct capability links[CAPABILITY_MAX_CHAIN + 1];
    for (size_t i = 0; i < COUNT_OF(links); i++) {
        links[i] = fixture.gate.capabilities[0];
        links[i].parent = i ? &links[i - 1] : NULL;
    }
    assert_string_equal(present(&fixture, &links[7]), ALLOWED);
    assert_string_equal(present(&fixture, &links[8]), "deny proof chain_too_deep");
}

static void nothing_is_handed_on_past_the_longest_chain(void **state)
{
    (void)state;
    AUTO_FIXTURE struct fixture fixture = {0};
    fixture_open(&fixture, (struct fixture_options){0});
    grants_add_copy(&fixture.grants, &(struct grant){.class = CLASS_MESSAGING, .scope = "B"});
    struct request request = {
        .capability = gate_extend(&fixture.gate, CAPABILITY_NEVER_EXPIRES),
        .action = ACTION_DELEGATE,
        .peer = {.name = span_of_string("B"), .depth = CAPABILITY_MAX_CHAIN},
    };
    assert_string_equal(fixture_decide(&fixture, request), ALLOWED);
    request.peer.depth++;
    assert_string_equal(fixture_decide(&fixture, request), "deny proof chain_too_deep");
}

static void each_check_sees_every_request_before_the_next_begins(void **state)
{
    (void)state;
    AUTO_FIXTURE struct fixture fixture = {0};
    fixture_open(&fixture, (struct fixture_options){.read_only = true, .quota = "actions=0"});
    struct capability foreign = fixture.gate.capabilities[0];
    foreign.launch.bytes[0] ^= 1;
    struct request requests[] = {
        fixture_request(&fixture, ACTION_FS_READ, NOTES),
        fixture_request(&fixture, ACTION_FS_READ, NOTES),
        fixture_request(&fixture, ACTION_FS_READ, "/workspace/.env"),
        fixture_request(&fixture, ACTION_FS_WRITE, "/workspace/.env"),
    };
    requests[1].capability = requests[2].capability = requests[3].capability = &foreign;
    const enum check expected[] = {CHECK_QUOTA, CHECK_PROOF, CHECK_POLICY, CHECK_CAPABILITY};
    for (size_t last = 0; last < COUNT_OF(requests); last++) {
        struct decision decision = gate_decide(&fixture.gate, requests, last + 1, NOW);
        assert_int_equal(decision.check, expected[last]);
        assert_int_equal(decision.request, last);
    }
}

static const char *act(struct fixture *fixture, const char *path, uint64_t now)
{
    struct request request = fixture_request(fixture, ACTION_FS_READ, path);
    struct decision decision = gate_decide(&fixture->gate, &request, 1, now);
    gate_commit(&fixture->gate, &decision, now);
    return fixture_describe(decision);
}

static void only_a_committed_allow_uses_up_actions(void **state)
{
    (void)state;
    AUTO_FIXTURE struct fixture fixture = {0};
    fixture_open(&fixture, (struct fixture_options){.quota = "actions=1/s"});
    assert_read(&fixture, NOTES, ALLOWED);
    assert_contains(act(&fixture, "/workspace/.env", NOW), "deny");
    assert_string_equal(act(&fixture, NOTES, NOW), ALLOWED);
    assert_string_equal(act(&fixture, NOTES, NOW + SECOND - 1), "rate_limit quota actions_quota");
    assert_string_equal(act(&fixture, NOTES, NOW + SECOND), ALLOWED);
}

static void one_refusal_too_many_shuts_the_gate(void **state)
{
    (void)state;
    AUTO_FIXTURE struct fixture fixture = {0};
    fixture_open(&fixture, (struct fixture_options){.quota = "refusals=2"});
    act(&fixture, "/etc/a", NOW);
    act(&fixture, "/etc/b", NOW);
    assert_string_equal(act(&fixture, NOTES, NOW), ALLOWED);
    act(&fixture, "/etc/c", NOW);
    assert_true(fixture.gate.exhausted);
    assert_string_equal(act(&fixture, NOTES, NOW), "rate_limit quota refusals_quota");
}

static void bytes_stop_at_the_quota_and_at_revocation(void **state)
{
    (void)state;
    AUTO_FIXTURE struct fixture fixture = {0};
    fixture_open(&fixture, (struct fixture_options){.quota = "write-bytes=1k"});
    struct gate *gate = &fixture.gate;
    const uint64_t amounts[] = {1000, 24, 1};
    struct decision decision;
    for (size_t i = 0; i < COUNT_OF(amounts); i++) {
        decision = gate_decide_bytes(gate, gate->capabilities, QUOTA_WRITE_BYTES, 1000, NOW);
        assert_int_equal(decision.amount, amounts[i]);
        gate_commit(gate, &decision, NOW);
    }
    assert_string_equal(fixture_describe(decision), "rate_limit quota write_bytes_quota");

    decision = gate_decide_bytes(gate, gate->capabilities, QUOTA_READ_BYTES, GIB, NOW);
    assert_string_equal(fixture_describe(decision), ALLOWED);
    gate->capabilities[0].revoked = true;
    decision = gate_decide_bytes(gate, gate->capabilities, QUOTA_READ_BYTES, 1, NOW);
    assert_string_equal(fixture_describe(decision), "deny capability revoked");
}

static void every_reason_is_documented_under_its_check(void **state)
{
    (void)state;
    struct error error;
    AUTO_BUFFER struct buffer manual = {0};
    assert_ok(
        file_read(harness_path("%s/docs/policy.md", getenv("RVM_SOURCE")), MIB, &manual, &error),
        &error);
    for (enum reason reason = REASON_ALLOWED + 1; reason < REASON_COUNT; reason++) {
        const char *row =
            harness_path("| %s | `%s` |", check_name(reason_check(reason)), reason_name(reason));
        assert_contains(buffer_string(&manual), row);
        assert_non_null(reason_meaning(reason));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_capability_covers_only_its_scope_and_rights),
        cmocka_unit_test(the_operator_and_the_publisher_must_both_permit),
        cmocka_unit_test(an_empty_policy_permits_nothing),
        cmocka_unit_test(policy_sees_the_agent_and_the_file),
        cmocka_unit_test(a_rule_in_error_denies),
        cmocka_unit_test(no_broader_permit_excuses_an_approval),
        cmocka_unit_test(a_chain_must_lead_back_to_the_operators_grant),
        cmocka_unit_test(nothing_is_handed_on_past_the_longest_chain),
        cmocka_unit_test(each_check_sees_every_request_before_the_next_begins),
        cmocka_unit_test(only_a_committed_allow_uses_up_actions),
        cmocka_unit_test(one_refusal_too_many_shuts_the_gate),
        cmocka_unit_test(bytes_stop_at_the_quota_and_at_revocation),
        cmocka_unit_test(every_reason_is_documented_under_its_check),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
