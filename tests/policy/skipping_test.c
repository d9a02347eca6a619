/* A rule is skipped for the actions that its scope excludes, and must be for no other. */
#include "policy/entities.h"
#include "policy/vocabulary.h"
#include "tests/policy/fixture.h"

#define OVERFLOWS " when { 9223372036854775807 + 1 > 0 }"

static struct request request_for(const struct fixture *fixture, enum action action)
{
    enum capability_class class = action_traits(action)->class;
    if (class == CLASS_FILESYSTEM)
        return fixture_request(fixture, action, "/workspace/a");
    struct request request = {.action = action};
    if (class == CLASS_NETWORK)
        request.endpoint.text = span_of_string("a.test:443");
    return request;
}

/* Holds the set's answer to every action against the evaluator's, which skips nothing. */
static void assert_nothing_missed(const char *effect, const char *scope, const char *conditions)
{
    AUTO_FREE char *policy =
        string_format(PERMIT_ALL "%s (principal, %s)%s;", effect, scope, conditions);
    AUTO_FIXTURE struct fixture fixture = {0};
    fixture_open(&fixture, (struct fixture_options){.policy = policy});
    const struct policy_file *file = fixture.policies.files;
    while (file->author != POLICY_OPERATOR)
        file++;
    static const enum reason expected[] = {
        [CEDAR_UNSATISFIED] = REASON_ALLOWED,
        [CEDAR_SATISFIED] = REASON_POLICY_FORBIDS,
        [CEDAR_FAILED] = REASON_RULE_ERROR,
    };
    unsigned refused = 0;
    for (enum action action = 0; action < ACTION_COUNT; action++) {
        AUTO_ARENA struct arena arena = {0};
        struct request request = request_for(&fixture, action);
        struct cedar_request described = entities_describe(&fixture.gate.agent, &request, &arena);
        enum reason reason =
            policy_set_judge(&fixture.policies, &fixture.gate.agent, &request).reason;
        if (reason != expected[cedar_apply(&described, file->rules[1].cedar)])
            fail_msg("%s is %s under\n%s", action_name(action), reason_name(reason), policy);
        refused += reason != REASON_ALLOWED;
    }
    assert_true(refused > 0);
}

static void assert_scope_holds(const char *scope)
{
    assert_nothing_missed("forbid", scope, "");
    assert_nothing_missed("permit", scope, OVERFLOWS);
}

static void no_forbid_and_no_rule_in_error_is_skipped(void **state)
{
    (void)state;
    assert_scope_holds("action, resource");
    assert_scope_holds("action, resource in File::\"/workspace\"");
    assert_scope_holds("action, resource is File in File::\"/\"");
    assert_scope_holds("action, resource == File::\"/workspace/a\"");
    for (enum action action = 0; action < ACTION_COUNT; action++) {
        const char *name = action_name(action);
        AUTO_FREE char *type = span_to_string(vocabulary_resource_type(action));
        AUTO_FREE char *equal = string_format("action == Action::\"%s\", resource", name);
        AUTO_FREE char *within =
            string_format("action in Action::\"%s\", resource is %s", name, type);
        AUTO_FREE char *listed =
            string_format("action in [Action::\"fs.list\", Action::\"%s\"], resource", name);
        AUTO_FREE char *typed = string_format("action, resource is %s", type);
        assert_scope_holds(equal);
        assert_scope_holds(within);
        assert_scope_holds(listed);
        assert_scope_holds(typed);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_forbid_and_no_rule_in_error_is_skipped),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
