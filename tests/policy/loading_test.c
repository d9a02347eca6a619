#include <string.h>

#include "tests/policy/fixture.h"

#define WHEN(condition) \
    "forbid (principal, action == Action::\"fs.read\", resource) when {\n" condition " };"

static const char *refusal_of(enum policy_author author, struct span text)
{
    struct error error;
    AUTO_POLICY_SET struct policy_set set = {0};
    if (policy_set_add(&set, author, "p.cedar", text, &error))
        return "accepted";
    assert_int_equal(error.kind, ERROR_POLICY);
    assert_int_equal(set.count, 0);
    return harness_path("%s", error.text);
}

static void assert_refused(const char *text, const char *message)
{
    assert_contains(refusal_of(POLICY_OPERATOR, span_of_string(text)), message);
}

static void a_slip_in_the_syntax_is_placed_and_explained(void **state)
{
    (void)state;
    assert_refused("\n  forbd (principal, action, resource);",
                   "p.cedar:2:3: unknown word 'forbd'; did you mean 'forbid'?");
    assert_refused("permit (principal, action, resource)\n\n",
                   ":1:37: expected ';' to end the policy, but the file ends");
    assert_refused("permit (principal, action, resource) wehn { true };", "did you mean 'when'?");
    assert_refused("permit (principle, action, resource);",
                   "expected 'principal', but found 'principle'");
    assert_refused("permit (principal, action == \"fs.read\", resource);",
                   "action == Action::\"NAME\"");
    assert_refused("permit (principal == ?principal, action, resource);",
                   "templates are not supported");
    assert_refused(WHEN("\"é\" == \u201cx\u201d"), ":2:8: this is a smart quote");
    assert_refused(WHEN("resource.name = \"a\""), ":2:15: unexpected '='; compare with ==");
    assert_refused(WHEN("resource.name == 'a'"), "double quotes");
    assert_refused(WHEN("resource.name == \"a"), ":2:18: this string never ends");
    assert_refused(WHEN("resource.name == \"a\\d\""), ":2:20: this is no escape");
    assert_refused(WHEN("resorce.name == \"a\""), "did you mean 'resource'?");
    assert_refused(WHEN("[1].contians(1)"), "did you mean 'contains'?");
    assert_refused(WHEN("ip(\"::1\").isIpv6(1)"), "isIpv6 takes no argument");
    assert_refused(WHEN("resource.path.startsWith(\"/a\")"), "match text with like");
    assert_refused("\xff", "p.cedar: line 1 is not UTF-8");
}

static void a_rule_that_could_never_match_is_refused(void **state)
{
    (void)state;
    assert_refused("forbid (principal, action == Action::\"fs.raed\", resource);",
                   ":1:30: unknown action 'fs.raed'; did you mean 'fs.read'?");
    assert_refused("forbid (principal, action in [Action::\"fs.read\", Action::\"x\"], resource);",
                   "unknown action 'x'; use one of: fs.read, fs.write");
    assert_refused("forbid (principal, action in [], resource);", "this list is empty");
    assert_refused("forbid (principal, action, resource is file);", "did you mean 'File'?");
    assert_refused("forbid (principal, action == Action::\"fs.read\", resource is Endpoint);",
                   "this Endpoint can never match the File");
    assert_refused("forbid (principal == Agent::\"tidy\", action, resource);",
                   "test principal.name");
    assert_refused("forbid (principal, action, resource in File::\"/workspace/\");", "final slash");
    assert_refused(WHEN("resource.pth like \"*\""),
                   ":2:10: File has no attribute 'pth'; did you mean 'path'?");
    assert_refused(WHEN("resource has nmae"), "did you mean 'name'?");
    assert_refused(WHEN("resource[\"port\"] == 1"), "File has no attribute 'port'");
    assert_refused(WHEN("{a: resource}.a.pth == \"\""), "did you mean 'path'?");
    assert_refused(WHEN("context has path"), "unknown attribute 'path'");
    assert_refused(WHEN("resource.hasTag(\"a\")"), "File has no tags");
    assert_refused(WHEN("action == \"fs.read\""), "this String can never match the Action");
    assert_refused(WHEN("action == Action::\"fs.writ\""), "did you mean 'fs.write'?");
    assert_refused(WHEN("resource.links == \"2\""), "this String can never match the Long");
    assert_refused(WHEN("resource.name < \"a\""), "< and > compare");
    assert_refused(WHEN("resource.name"), "expected Bool here, but this is String");
    assert_refused(WHEN("resource.name in [\"a\"]"), "[...].contains(VALUE)");
    assert_refused(WHEN("resource.name in [\"a\", 1]"), "[...].contains(VALUE)");
    assert_refused(WHEN("[[], [1]].contains([resource.name])"), "this Long can never match");
    assert_refused(WHEN("resource.path.contains(\"a\")"), "match text with like");
    assert_refused(WHEN("resource.kind == \"directory\""), "\"folder\"");
    assert_refused(WHEN("[\"file\", \"link\"].contains(resource.kind)"),
                   ":2:10: \"link\" can never match");
    assert_refused(WHEN("resource.path like \"src/*\""), "an absolute path");
    assert_refused(WHEN("resource.name like \"*/a\""), "no slash");
    assert_refused(WHEN("resource.host_path like \"*/Documents/*\""), "lower case");
    assert_refused(WHEN("principal.publisher == \"acme\""), "ed25519:HEX");
    assert_refused(WHEN("ip(\"10.0.0\").isIpv4()"), "\"10.0.0\" is not a valid ipaddr");
}

static void the_whole_vocabulary_is_accepted(void **state)
{
    (void)state;
    const char *text =
        "@advice(\"ask\") @id(\"a\") @approval permit (principal is Agent, action, resource)\n"
        "when { resource is Endpoint && resource has ip && "
        "resource.ip.isInRange(ip(\"10.0.0.0/8\")) }\n"
        "unless { if resource has args then resource.args.containsAny([\"-f\"]) else resource.name "
        "like \"a/*\" }\n"
        "when { action in [Action::\"mcp.call\"] || resource in [File::\"/a\", Tool::\"b\"] }\n"
        "when { datetime(\"2026-01-02\").toTime() < duration(\"1h\") && -resource.port * 2 < {a: "
        "1}.a };";
    assert_string_equal(refusal_of(POLICY_PUBLISHER, span_of_string(text)), "accepted");
}

static void annotations_that_would_mislead_are_refused(void **state)
{
    (void)state;
    assert_refused("@aproval(\"x\") " PERMIT_ALL, "did you mean 'approval'?");
    assert_refused("@require_approval " PERMIT_ALL, "did you mean 'approval'?");
    assert_refused("@approval forbid (principal, action, resource);", "put @approval on a permit");
    assert_refused("@id(\"\") " PERMIT_ALL, "give @id a name");
}

static void a_publisher_cannot_ask_about_host_paths(void **state)
{
    (void)state;
    static const char *const policies[] = {
        WHEN("(if true then resource else resource).host_path like \"/home/a*\""),
        WHEN("(if false then {a: {host_name: \"\"}} else {a: resource}).a.host_name == \"a\""),
    };
    for (size_t i = 0; i < COUNT_OF(policies); i++) {
        struct span text = span_of_string(policies[i]);
        assert_string_equal(refusal_of(POLICY_OPERATOR, text), "accepted");
        assert_contains(refusal_of(POLICY_PUBLISHER, text), "only the operator's policy");
    }
}

static const char *repeated(const char *before, const char *part, size_t count, const char *after)
{
    AUTO_BUFFER struct buffer text = {0};
    buffer_put_string(&text, before);
    for (size_t i = 0; i < count; i++)
        buffer_put_string(&text, part);
    return harness_path("%s%s", buffer_string(&text), after);
}

static void depth_and_size_are_bounded_but_long_lists_are_not_deep(void **state)
{
    (void)state;
    const char *opening = "permit (principal, action, resource) when { ";
    const char *const nesting[] = {"(", "[", "{a:", "if ", "1+", "ip(", "!("};
    for (size_t i = 0; i < COUNT_OF(nesting); i++)
        assert_refused(repeated(opening, nesting[i], 50000, "1 };"), "nests more than 64");
    assert_refused(repeated(harness_path("%scontext", opening), ".a", 50000, " };"), "nests more");
    assert_refused(repeated("", " ", POLICY_MAX_FILE_SIZE + 1, ""), "at most 1 MiB");
    assert_refused(repeated(opening, "false || ", 50000, "true };"), "accepted");
}

/* A matcher that backtracks would not finish this. */
static void many_wildcards_take_no_longer_than_the_text(void **state)
{
    (void)state;
    AUTO_FIXTURE struct fixture fixture = {0};
    const char *policy = repeated(
        "permit (principal, action, resource) when { resource.path like \"", "*a", 200, "*b*\" };");
    fixture_open(&fixture, (struct fixture_options){.policy = policy});
    assert_contains(fixture_ask(&fixture, ACTION_FS_READ, repeated("/workspace/", "a", 4000, "")),
                    "policy_no_permit");
    assert_contains(fixture_ask(&fixture, ACTION_FS_READ, repeated("/workspace/", "a", 4000, "b")),
                    "allowed");
}

static void a_damaged_policy_is_loaded_or_refused_with_its_place(void **state)
{
    (void)state;
    static const char strays[] = "\"\\*(){}[],.:;@!-<=&| a1\n";
    struct error error;
    AUTO_POLICY_SET struct policy_set packs = {0};
    assert_ok(policy_set_add_packs(&packs, NULL, 0, &error), &error);
    uint64_t seed = 1;
    for (size_t round = 0; round < 3000; round++) {
        AUTO_BUFFER struct buffer text = {0};
        buffer_put(&text, packs.files[round % packs.count].stored);
        text.data[harness_random(&seed) % text.length] =
            strays[harness_random(&seed) % strlen(strays)];
        if (round % 3 == 0)
            buffer_truncate(&text, harness_random(&seed) % text.length);
        const char *answer = refusal_of(POLICY_OPERATOR, buffer_span(&text));
        if (strcmp(answer, "accepted") != 0)
            assert_contains(answer, "p.cedar:");
    }
}

static void the_digest_is_the_published_construction(void **state)
{
    (void)state;
    struct error error;
    AUTO_POLICY_SET struct policy_set set = {0};
    const char *path = harness_path("%s/any name", harness_scratch());
    harness_write(path, "permit(principal,action,resource);\n");
    assert_ok(policy_set_add_file(&set, POLICY_OPERATOR, path, &error), &error);
    struct digest digest = policy_set_digest(&set);
    assert_string_equal(digest_hex(&digest).text,
                        "de9ec181b398b50c58ed914d9261c83fc5a94f697b79b151b204f6658f4e0253");

    assert_ok(policy_set_add_file(&set, POLICY_PUBLISHER, path, &error), &error);
    assert_ok(policy_set_add_file(&set, POLICY_OPERATOR, path, &error), &error);
    assert_ok(policy_set_add_packs(&set, NULL, 0, &error), &error);
    for (size_t i = 1; i < set.count; i++)
        assert_true(strcmp(set.files[i - 1].name, set.files[i].name) < 0);
}

static void a_file_from_any_editor_is_read_and_kept_as_stored(void **state)
{
    (void)state;
    AUTO_BUFFER struct buffer wide = {0};
    buffer_put_u16(&wide, 0xfeff);
    for (const char *at = "// a\r\n" PERMIT_ALL; *at; at++)
        buffer_put_u16(&wide, (uint8_t)*at);
    const struct span forms[] = {buffer_span(&wide),
                                 span_of_string("\ufeff// a\r\n\u00a0" PERMIT_ALL)};
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        struct error error;
        AUTO_POLICY_SET struct policy_set set = {0};
        assert_ok(policy_set_add(&set, POLICY_OPERATOR, "p", forms[i], &error), &error);
        assert_true(span_equal(set.files[0].stored, forms[i]));
        assert_string_equal(set.files[0].rules[0].id, "policy.cedar:2");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_slip_in_the_syntax_is_placed_and_explained),
        cmocka_unit_test(a_rule_that_could_never_match_is_refused),
        cmocka_unit_test(the_whole_vocabulary_is_accepted),
        cmocka_unit_test(annotations_that_would_mislead_are_refused),
        cmocka_unit_test(a_publisher_cannot_ask_about_host_paths),
        cmocka_unit_test(depth_and_size_are_bounded_but_long_lists_are_not_deep),
        cmocka_unit_test(many_wildcards_take_no_longer_than_the_text),
        cmocka_unit_test(a_damaged_policy_is_loaded_or_refused_with_its_place),
        cmocka_unit_test(the_digest_is_the_published_construction),
        cmocka_unit_test(a_file_from_any_editor_is_read_and_kept_as_stored),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
