/* Our Cedar against Cedar's own: its published cases, and its engine. */
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "policy/vocabulary.h"
#include "support/file.h"
#include "tests/harness.h"
#include "tests/policy/cedar_data.h"

#define PUBLISHED_REQUESTS 74
#define RANDOM_POLICIES 4000

static const char *read_named(const cJSON *suite, const char *member, struct buffer *out)
{
    struct error error;
    const char *path = harness_path("%s/%s", harness_data("cedar"), json_get_string(suite, member));
    assert_ok(file_read(path, MIB, out, &error), &error);
    return buffer_string(out);
}

static void check_published_request(const struct cedar_request *request,
                                    const struct cedar_policy *policy, const cJSON *expected)
{
    AUTO_JSON cJSON *held = json_new_object();
    cJSON *permits = json_add_array(held, "permits");
    cJSON *forbids = json_add_array(held, "forbids");
    for (size_t i = 0; policy; policy = policy->next, i++) {
        enum cedar_outcome outcome = cedar_apply(request, policy);
        assert_int_not_equal(outcome, CEDAR_FAILED);
        if (outcome == CEDAR_SATISFIED)
            json_add_string(policy->forbids ? forbids : permits, NULL,
                            harness_path("policy%zu", i));
    }
    assert_string_equal(permits->child && !forbids->child ? "allow" : "deny",
                        json_get_string(expected, "decision"));
    assert_true(
        cJSON_Compare(forbids->child ? forbids : permits, json_get(expected, "reason"), true));
}

static size_t check_published_suite(const char *path)
{
    struct error error;
    AUTO_JSON cJSON *suite = json_read_file(path, MIB, &error);
    assert_ok(suite, &error);
    AUTO_BUFFER struct buffer text = {0};
    AUTO_BUFFER struct buffer schema = {0};
    AUTO_BUFFER struct buffer stored = {0};
    AUTO_JSON cJSON *entities =
        json_parse(span_of_string(read_named(suite, "entities", &stored)), &error);
    assert_ok(entities, &error);
    read_named(suite, "schema", &schema);

    AUTO_ARENA struct arena arena = {0};
    struct cedar_source source = {path, span_of_string(read_named(suite, "policies", &text))};
    const struct cedar_policy *policies;
    assert_ok(cedar_parse(&source, &arena, &policies, &error), &error);
    const cJSON *requests = json_get(suite, "requests");
    const cJSON *item;
    cJSON_ArrayForEach (item, requests) {
        struct cedar_request request =
            cedar_data_request(item, entities, buffer_string(&schema), &arena);
        check_published_request(&request, policies, item);
    }
    return cJSON_GetArraySize(requests);
}

static void every_published_request_gets_its_decision_and_reasons(void **state)
{
    (void)state;
    glob_t suites;
    assert_int_equal(
        glob(harness_path("%s/tests/*/*.json", harness_data("cedar")), 0, NULL, &suites), 0);
    size_t requests = 0;
    for (size_t i = 0; i < suites.gl_pathc; i++)
        requests += check_published_suite(suites.gl_pathv[i]);
    globfree(&suites);
    assert_int_equal(requests, PUBLISHED_REQUESTS);
}

static cJSON *ask_oracle(const char *arguments)
{
    const char *tests = harness_path("%s/tests", getenv("RVM_SOURCE"));
    if (access(harness_path("%s/peers/node_modules/@cedar-policy/cedar-wasm", tests), F_OK) != 0) {
        print_message("Cedar's engine is absent; install it with: npm ci --prefix tests/peers\n");
        skip();
    }
    FILE *node =
        popen(harness_path("node \"$RVM_SOURCE/tests/policy/oracle.cjs\" %s", arguments), "r");
    assert_non_null(node);
    struct error error;
    AUTO_BUFFER struct buffer output = {0};
    assert_ok(file_read_fd(fileno(node), "the oracle", 64 * MIB, &output, &error), &error);
    assert_int_equal(pclose(node), 0);
    cJSON *answer = json_parse(buffer_span(&output), &error);
    assert_ok(answer, &error);
    return answer;
}

enum {
    REFUSED = CEDAR_FAILED + 1,
    OUTCOME_COUNT
};

static int our_outcome(const struct cedar_request *request, const char *text, struct error *error)
{
    const struct cedar_policy *policy;
    struct cedar_source source = {"generated", span_of_string(text)};
    if (!cedar_parse(&source, request->arena, &policy, error))
        return REFUSED;
    /* Few of these fit our schema, so they lead its check through every kind of fault. */
    struct error misfit;
    if (!schema_check(&vocabulary_schema, &source, policy, true, &misfit))
        assert_contains(misfit.text, "generated:");
    enum cedar_outcome outcome = cedar_apply(request, policy);
    /* The oracle's action is in the group "any", and ours are in none. */
    if (!strstr(text, "\"any\"") &&
        !cedar_may_apply(policy, request->variables[CEDAR_ACTION].entity,
                         request->variables[CEDAR_RESOURCE].entity->type, request->arena))
        assert_int_equal(outcome, CEDAR_UNSATISFIED);
    return (int)outcome;
}

static void random_policies_get_the_real_engines_outcome(void **state)
{
    (void)state;
    static const char *const names[] = {"unsatisfied", "satisfied", "failed", "refused"};
    const char *seed = getenv("RVM_TEST_SEED");
    AUTO_JSON cJSON *oracle = ask_oracle(
        harness_path("cases %d %d", seed ? (int)strtol(seed, NULL, 10) : 1, RANDOM_POLICIES));
    AUTO_ARENA struct arena arena = {0};
    struct cedar_request request =
        cedar_data_request(oracle, json_get(oracle, "entities"), "", &arena);

    size_t seen[OUTCOME_COUNT] = {0};
    size_t differences = 0;
    const cJSON *cases = json_get(oracle, "cases");
    const cJSON *item;
    cJSON_ArrayForEach (item, cases) {
        struct error error = {0};
        const char *text = json_get_string(item, "text");
        const char *theirs = json_get_string(item, "outcome");
        int ours = our_outcome(&request, text, &error);
        seen[ours]++;
        /* Cedar counts an extension's arguments only if the call is reached; we do at load. */
        if (strcmp(names[ours], theirs) == 0 || strstr(error.text, " argument"))
            continue;
        print_error("%s\n  Cedar: %s; ours: %s %s\n", text, theirs, names[ours], error.text);
        differences++;
    }
    assert_int_equal(differences, 0);
    for (size_t i = 0; i < OUTCOME_COUNT; i++)
        assert_true(seen[i] > RANDOM_POLICIES / 10);
}

static void assert_same_attributes(const struct schema_type *type, const cJSON *published)
{
    const cJSON *attributes = json_get(json_get(published, "shape"), "attributes");
    size_t count = 0;
    for (const struct schema_attribute *ours = type->attributes; ours->name; ours++, count++) {
        const cJSON *theirs = json_get(attributes, ours->name);
        assert_non_null(theirs);
        assert_string_equal(json_get_string(theirs, json_get(theirs, "name") ? "name" : "type"),
                            cedar_type_name(ours->type));
    }
    assert_int_equal(count, cJSON_GetArraySize(attributes));
}

static void the_shipped_schema_is_the_one_enforced_and_the_packs_fit_it(void **state)
{
    (void)state;
    AUTO_JSON cJSON *oracle = ask_oracle("schema");
    assert_true(cJSON_GetArraySize(json_get(oracle, "packs")) > 0);
    AUTO_FREE char *faults = cJSON_PrintUnformatted(json_get(oracle, "faults"));
    assert_string_equal(faults, "[]");

    const struct schema *schema = &vocabulary_schema;
    const cJSON *types = json_get(oracle, "entityTypes");
    size_t count = 0;
    for (const struct schema_type *type = schema->types; type->name; type++, count++)
        assert_same_attributes(type, json_get(types, type->name));
    assert_int_equal(count, cJSON_GetArraySize(types));

    const cJSON *actions = json_get(oracle, "actions");
    count = 0;
    for (const struct schema_action *action = schema->actions; action->name; action++, count++) {
        const cJSON *applies = json_get(json_get(actions, action->name), "appliesTo");
        assert_non_null(applies);
        assert_string_equal(json_get(applies, "resourceTypes")->child->valuestring,
                            schema->types[action->resource].name);
    }
    assert_int_equal(count, cJSON_GetArraySize(actions));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_published_request_gets_its_decision_and_reasons),
        cmocka_unit_test(random_policies_get_the_real_engines_outcome),
        cmocka_unit_test(the_shipped_schema_is_the_one_enforced_and_the_packs_fit_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
