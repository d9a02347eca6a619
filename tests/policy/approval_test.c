#include "policy/approval.h"

#include "tests/policy/fixture.h"

#define WALL (1700000000 * SECOND)

static struct signing_key host_key;

static const char *decide(const struct offered_approval *offer, const char *quota)
{
    AUTO_FIXTURE struct fixture fixture = {0};
    fixture_open(&fixture, (struct fixture_options){.policy = "@id(\"r\") @approval " PERMIT_ALL,
                                                    .quota = quota});
    fixture.gate.approver = host_key.public_key;
    struct request request = fixture_request(&fixture, ACTION_FS_DELETE, "/workspace/a");
    struct decision decision = gate_decide_with(&fixture.gate, &request, 1, offer, NOW);
    assert_int_equal(decision.approved, decision.verdict == VERDICT_ALLOW);
    return reason_name(decision.reason);
}

static struct offered_approval good_offer(void)
{
    key_generate(&host_key);
    struct span request = span_of_string("{\"this\":1}");
    return (struct offered_approval){approval_sign(&host_key, request, WALL), request, WALL};
}

static void an_approval_passes_the_proof_check_and_no_other(void **state)
{
    (void)state;
    struct offered_approval offer = good_offer();
    assert_string_equal(decide(&offer, NULL), "allowed");
    assert_string_equal(decide(NULL, NULL), "approval_required");
    assert_string_equal(decide(&offer, "actions=0"), "actions_quota");
}

static void it_holds_only_as_it_was_signed_and_in_time(void **state)
{
    (void)state;
    struct offered_approval good = good_offer();
    struct offered_approval bad[] = {good, good, good, good, good};
    bad[0].request = span_of_string("{\"this\":2}");
    bad[1].wall += APPROVAL_LIFETIME;
    bad[2].approval.expires++;
    bad[3].approval.id[0] ^= 1;
    struct signing_key stranger;
    key_generate(&stranger);
    bad[4].approval = approval_sign(&stranger, good.request, WALL);
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_string_equal(decide(&bad[i], NULL), "approval_required");
}

static void a_code_depends_on_the_hosts_secret(void **state)
{
    (void)state;
    struct span request = good_offer().request;
    struct approval_code code = approval_code_of(&host_key, request);
    struct approval_code typed;
    assert_true(approval_code_parse(code.text, &typed));
    assert_string_equal(typed.text, code.text);
    key_generate(&host_key);
    assert_string_not_equal(approval_code_of(&host_key, request).text, code.text);
}

static void the_note_is_that_of_the_rule_that_asks(void **state)
{
    (void)state;
    AUTO_FIXTURE struct fixture fixture = {0};
    fixture_open(&fixture, (struct fixture_options){
                               .policy = PERMIT_ALL
                               "@id(\"r\") @approval(\"only a read\") permit (principal, "
                               "action == Action::\"fs.read\", resource);",
                               .publisher = "@id(\"r\") @approval(\"a delete\") " PERMIT_ALL});
    struct request request = fixture_request(&fixture, ACTION_FS_DELETE, "/workspace/a");
    struct decision decision = gate_decide(&fixture.gate, &request, 1, NOW);
    assert_true(span_is(policy_set_approval_note(&fixture.policies, decision.rule), "a delete"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_approval_passes_the_proof_check_and_no_other),
        cmocka_unit_test(it_holds_only_as_it_was_signed_and_in_time),
        cmocka_unit_test(a_code_depends_on_the_hosts_secret),
        cmocka_unit_test(the_note_is_that_of_the_rule_that_asks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
