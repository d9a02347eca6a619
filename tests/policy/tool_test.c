/* What policy sees of a tool's call, and what it can tell before the call is known. */
#include "policy/arguments.h"
#include "tests/policy/fixture.h"

#define MCP_RULE(effect, condition) \
    effect " (principal, action == Action::\"mcp.call\", resource) when { " condition " };\n"
#define PERMIT(condition) MCP_RULE("permit", condition)
#define FORBID(condition) MCP_RULE("forbid", condition)
#define TAG(name) "resource.getTag(\"" name "\")"
#define HAS_TAG(name) "resource.hasTag(\"" name "\")"

static void open_with(struct fixture *fixture, const char *policy, const char *publisher)
{
    struct error error;
    assert_ok(grants_add(&fixture->grants, "mcp=files", &error), &error);
    fixture_open(fixture, (struct fixture_options){.policy = policy, .publisher = publisher});
}

static cJSON *parse(const char *text)
{
    struct error error;
    cJSON *json = json_parse_exact(span_of_string(text), &error);
    assert_ok(json != NULL, &error);
    return json;
}

static enum reason decide(const struct fixture *fixture, const char *name, const char *arguments,
                          enum tool_openness openness)
{
    AUTO_JSON cJSON *json = arguments ? parse(arguments) : NULL;
    struct request request = {
        .action = ACTION_MCP_CALL,
        .tool = {span_of_string("files"), span_of_string(name), json, openness},
    };
    request.capability = gate_choose(&fixture->gate, &request, NOW);
    return gate_decide(&fixture->gate, &request, 1, NOW).reason;
}

static enum reason decide_under(const char *policy, const char *name, const char *arguments,
                                enum tool_openness openness)
{
    AUTO_FIXTURE struct fixture fixture = {0};
    open_with(&fixture, policy, NULL);
    return decide(&fixture, name, arguments, openness);
}

static bool allows(const char *policy, const char *arguments)
{
    return decide_under(policy, "read", arguments, TOOL_EXACT) == REASON_ALLOWED;
}

static bool shows(const char *policy, const char *name)
{
    return decide_under(policy, name, NULL, TOOL_ANY_ARGUMENTS) == REASON_ALLOWED;
}

static bool starts(const char *policy)
{
    return decide_under(policy, TOOL_ANY_NAME, NULL, TOOL_ANY) == REASON_ALLOWED;
}

/* `expected` is NAME=VALUE for each tag, with spaces between. */
static void assert_tags(const char *arguments, const char *expected)
{
    AUTO_JSON cJSON *json = parse(arguments);
    AUTO_ARENA struct arena arena = {0};
    struct cedar_record tags = arguments_tags(json, &arena);
    size_t count = 0;
    for (struct reader all = reader_of(span_of_string(expected)); !reader_done(&all); count++) {
        struct reader each = reader_of(reader_until(&all, ' '));
        const struct cedar_value *value = cedar_record_get(tags, reader_until(&each, '='));
        assert_true(value && span_equal(value->string, each.rest));
    }
    assert_int_equal(tags.count, count);
}

static void every_value_is_a_tag_with_its_type(void **state)
{
    (void)state;
    assert_tags("{}", "");
    assert_tags("{\"a\":\"1\",\"b\":1.0,\"c\":true,\"d\":null}",
                "a=1 a#type=string b=1 b#type=number c=true c#type=boolean d=null d#type=null ");
    assert_tags("{\"e\":[{\"n\":12345678901234567890123}]}",
                "e=[...] e#length=1 e#type=array e/0={...} e/0#length=1 e/0#type=object "
                "e/0/n=12345678901234567890123 e/0/n#type=number ");
    assert_tags("{\"p\":[\"/a/x.c\",\"/a/yy.c\"]}",
                "p=[...] p#length=2 p#lines=\n/a/x.c\n/a/yy.c\n p#prefix=/a/ p#suffix=.c "
                "p#type=array p/0=/a/x.c p/0#type=string p/1=/a/yy.c p/1#type=string ");
}

static void a_name_cannot_pass_for_a_place_or_a_facet(void **state)
{
    (void)state;
    assert_tags("{\"a/b#prefix~\":\"x\"}", "a~1b~2prefix~0=x a~1b~2prefix~0#type=string ");
}

static void a_policy_can_constrain_every_element_of_an_array(void **state)
{
    (void)state;
    const char *policy = PERMIT(HAS_TAG("paths#prefix") " && " TAG(
        "paths#prefix") " like \"/srv/*\" && "
                        "!(" TAG("paths#lines") " like \"*..*\")");
    assert_true(allows(policy, "{\"paths\":[\"/srv/a\",\"/srv/b/c\"]}"));
    static const char *const refused[] = {
        "{\"paths\":[\"/srv/a\",\"/etc/b\"]}",
        "{\"paths\":[\"/srv/a\",\"/srv/../b\"]}",
        "{\"paths\":[\"/srv/a\",[\"/etc\"]]}",
        "{\"paths\":[\"/srv/a\",\"\"]}",
        "{\"paths\":\"/srv/a\"}",
        "{\"paths\":[]}",
        "{\"paths#prefix\":\"/srv/\"}",
        NULL,
    };
    for (size_t i = 0; i < COUNT_OF(refused); i++)
        assert_false(allows(policy, refused[i]));
}

static void the_arguments_have_one_text_and_a_set_of_names(void **state)
{
    (void)state;
    const char *exact = PERMIT("resource.arguments == \"{\\\"a\\\":1.5,\\\"b\\\":\\\"x\\\"}\"");
    assert_true(allows(exact, "{ \"b\": \"\\u0078\", \"a\": 150e-2 }"));
    assert_false(allows(exact, "{\"a\":1.50000000000000000001,\"b\":\"x\"}"));
    assert_true(allows(PERMIT("resource.arguments == \"{}\""), NULL));

    const char *known = PERMIT("[\"path\", \"head\"].containsAll(resource.argument_names)");
    assert_true(allows(known, "{\"path\":1}"));
    assert_false(allows(known, "{\"path\":1,\"force\":true}"));
}

static void arguments_that_cannot_be_judged_are_refused(void **state)
{
    (void)state;
    AUTO_BUFFER struct buffer many = {0};
    buffer_put_string(&many, "{\"a\":[0");
    for (int i = 1; i < ARGUMENTS_MAX_VALUES - 1; i++)
        buffer_put_string(&many, ",0");
    assert_true(allows(PERMIT_ALL, harness_path("%s]}", buffer_string(&many))));
    assert_true(allows(PERMIT_ALL, harness_path("{\"%0*d\":1}", ARGUMENTS_MAX_PLACE, 0)));
    const char *const refused[] = {
        harness_path("%s,0]}", buffer_string(&many)),
        harness_path("{\"%0*d\":[1]}", ARGUMENTS_MAX_PLACE, 0),
        "{\"path\":1,\"other\":2,\"Path\":3}",
        "{\"in\":[{\"keys\":1,\"\\u212aey\\u017f\":2}]}",
        "[]",
    };
    for (size_t i = 0; i < COUNT_OF(refused); i++)
        assert_int_equal(decide_under(PERMIT_ALL, "read", refused[i], TOOL_EXACT),
                         REASON_TOOL_ARGUMENTS);
}

static void assert_unloadable(const char *policy, const char *part)
{
    AUTO_POLICY_SET struct policy_set set = {0};
    struct error error;
    assert_false(policy_set_add(&set, POLICY_OPERATOR, "test", span_of_string(policy), &error));
    assert_contains(error.text, part);
}

static void the_schema_check_knows_tags(void **state)
{
    (void)state;
    assert_unloadable(PERMIT(TAG("head") " == 10"), "can never match");
    assert_unloadable(PERMIT(HAS_TAG("paths#prefx")), "#prefix");
    assert_unloadable(PERMIT("principal.hasTag(\"a\")"), "Agent has no tags");
}

static void a_tool_is_hidden_when_no_arguments_would_do(void **state)
{
    (void)state;
    const char *guarded = PERMIT(HAS_TAG("path") " && resource.name == \"read\"");
    assert_true(shows(guarded, "read"));
    assert_false(shows(guarded, "write"));

    const char *except = PERMIT_ALL FORBID(HAS_TAG("force") " || resource == Tool::\"write\"");
    assert_true(shows(except, "read"));
    assert_false(shows(except, "write"));
    assert_true(shows("@approval(\"ask\")\n" PERMIT_ALL, "read"));
}

static void a_server_starts_only_if_some_tool_could_be_allowed(void **state)
{
    (void)state;
    assert_true(starts(PERMIT("resource.name == \"read\"")));
    assert_true(starts("permit (principal, action, resource == Tool::\"read\");"));
    assert_true(starts(PERMIT_ALL FORBID("resource.name != \"read\"")));
    assert_false(starts(""));
    assert_false(starts("permit (principal, action, resource in File::\"/workspace\");"));
    assert_false(starts(PERMIT("resource.name == \"read\" && resource.server == \"other\"")));
    assert_false(starts(PERMIT("principal.name == \"someone-else\"")));
    assert_false(starts(PERMIT_ALL FORBID("resource.server == \"files\"")));
}

/* The first OPEN_TESTS read the arguments. */
static const char *const tests_of_a_call[] = {
    HAS_TAG("path"),
    TAG("path") " like \"/srv/*\"",
    TAG("n#type") " == \"number\"",
    "resource.arguments == \"{}\"",
    "resource.argument_names.contains(\"n\")",
    "resource.name == \"read\"",
    "resource.name like \"*e\"",
    "resource == Tool::\"write\"",
    "resource in [Tool::\"read\", Tool::\"move\"]",
    "Tool::\"move\".server == \"files\"",
    "resource.server == \"files\"",
    "resource.server == \"other\"",
    "principal.name == \"tidy\"",
    "resource has arguments",
};
#define OPEN_TESTS 5

static void put_condition(struct buffer *out, uint64_t *seed, size_t first_test, int depth)
{
    static const char *const forms[] = {"(@ && @)", "(@ || @)", "!(@)", "(if @ then @ else @)",
                                        "((@) == (@))"};
    if (depth == 0 || harness_random(seed) % 3 == 0) {
        size_t choice = harness_random(seed) % (COUNT_OF(tests_of_a_call) - first_test);
        buffer_put_string(out, tests_of_a_call[first_test + choice]);
        return;
    }
    for (const char *form = forms[harness_random(seed) % COUNT_OF(forms)]; *form; form++) {
        if (*form == '@')
            put_condition(out, seed, first_test, depth - 1);
        else
            buffer_put_u8(out, (uint8_t)*form);
    }
}

static const char *random_policy(struct buffer *out, uint64_t *seed, size_t first_test)
{
    for (uint64_t rule = harness_random(seed) % 3 + 1; rule > 0; rule--) {
        buffer_put_format(out, "%s (principal, action, resource is Tool) %s { ",
                          rule == 2 ? "forbid" : "permit",
                          harness_random(seed) % 4 ? "when" : "unless");
        put_condition(out, seed, first_test, 3);
        buffer_put_string(out, " };\n");
    }
    return buffer_string(out);
}

static bool allows_some_call(const struct fixture *fixture, const char *name)
{
    static const char *const calls[] = {
        NULL,
        "{\"path\":\"/srv/a\"}",
        "{\"path\":\"/etc\",\"n\":1}",
        "{\"path\":\"/srv/a\",\"n\":\"1\"}",
        "{\"path\":\"/srv/a\",\"n\":1}",
        "{\"n\":1}",
    };
    bool any = false;
    for (size_t i = 0; i < COUNT_OF(calls); i++)
        any = any || decide(fixture, name, calls[i], TOOL_EXACT) == REASON_ALLOWED;
    return any;
}

/* Where the policies ignore the arguments, the list must be exact as well. */
static void what_a_real_call_could_use_is_never_hidden(void **state)
{
    (void)state;
    enum {
        ROUNDS = 600
    };
    static const char *const names[] = {"read", "write", "move", "other"};
    uint64_t seed = 20251125;
    unsigned hidden = 0;
    unsigned used = 0;
    for (int round = 0; round < ROUNDS; round++) {
        size_t first_test = round % 4 == 0 ? OPEN_TESTS : 0;
        AUTO_BUFFER struct buffer policy = {0};
        AUTO_BUFFER struct buffer publisher = {0};
        AUTO_FIXTURE struct fixture fixture = {0};
        random_policy(&policy, &seed, first_test);
        open_with(&fixture, buffer_string(&policy),
                  round % 3 ? NULL : random_policy(&publisher, &seed, first_test));
        bool started = decide(&fixture, TOOL_ANY_NAME, NULL, TOOL_ANY) == REASON_ALLOWED;
        for (size_t i = 0; i < COUNT_OF(names); i++) {
            bool shown = decide(&fixture, names[i], NULL, TOOL_ANY_ARGUMENTS) == REASON_ALLOWED;
            bool usable = allows_some_call(&fixture, names[i]);
            if ((usable && !shown) || (shown && !started) || (first_test && shown != usable))
                fail_msg("%s: usable %d, shown %d, started %d under\n%s%s", names[i], usable, shown,
                         started, buffer_string(&policy), buffer_string(&publisher));
            hidden += !shown;
            used += usable;
        }
    }
    assert_true(hidden > ROUNDS / 2 && used > ROUNDS / 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_value_is_a_tag_with_its_type),
        cmocka_unit_test(a_name_cannot_pass_for_a_place_or_a_facet),
        cmocka_unit_test(a_policy_can_constrain_every_element_of_an_array),
        cmocka_unit_test(the_arguments_have_one_text_and_a_set_of_names),
        cmocka_unit_test(arguments_that_cannot_be_judged_are_refused),
        cmocka_unit_test(the_schema_check_knows_tags),
        cmocka_unit_test(a_tool_is_hidden_when_no_arguments_would_do),
        cmocka_unit_test(a_server_starts_only_if_some_tool_could_be_allowed),
        cmocka_unit_test(what_a_real_call_could_use_is_never_hidden),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
