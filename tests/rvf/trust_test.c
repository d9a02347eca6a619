/* Whom a launch believes: the trust store, and the rules for bases. */
#include "rvf/trust.h"

#include <stdlib.h>

#include "rvf/base.h"
#include "support/file.h"
#include "tests/harness.h"
#include "tests/rvf/fixture.h"

static struct signing_key publisher;
static const char *home;
static struct error error;

static int set_up(void **state)
{
    (void)state;
    publisher = fixture_key(7);
    home = harness_scratch();
    return !file_make_folders(harness_path("%s/bases", home), 0700, &error) ||
           setenv("RVM_HOME", home, 1);
}

static const char *save_container(const char *file_name, const char *agent_name)
{
    const char *path = harness_path("%s/%s", home, file_name);
    AUTO_BUFFER struct buffer file = fixture_bound(&publisher, agent_name, "");
    assert_ok(file_publish(path, buffer_span(&file), 0600, FILE_REPLACE_EXISTING, &error), &error);
    return path;
}

static bool runs(const char *name, const struct acceptance *acceptance)
{
    AUTO_CONTAINER struct container container = {0};
    assert_ok(container_load(&container, save_container("agent.rvf", name), &error), &error);
    return container_verify(&container, acceptance, &error);
}

static void trust_for(const char *pattern)
{
    struct key_list keys = *KEY_LIST_OF(&publisher.public_key);
    struct string_list patterns = {&pattern, pattern ? 1 : 0};
    assert_ok(trust_add("acme", &keys, &patterns, &error), &error);
}

static void a_publisher_is_trusted_from_adding_until_removal(void **state)
{
    (void)state;
    const struct acceptance by_store = {0};
    assert_false(runs("reader", &by_store));
    trust_for(NULL);
    assert_ok(runs("reader", &by_store), &error);
    struct signing_key other = fixture_key(8);
    assert_false(runs("reader", &(struct acceptance){&other.public_key, 1, NULL}));
    assert_ok(trust_remove("acme", &error), &error);
    assert_false(runs("reader", &by_store));
}

/* The fixture's publisher calls itself acme. */
static void a_pattern_limits_what_a_key_may_sign(void **state)
{
    (void)state;
    static const struct {
        const char *pattern;
        const char *name;
        bool runs;
    } cases[] = {
        {"acme/*", "reader", true},       {"acme/*", "acme/reader", true},
        {"acme/*", "bank/teller", false}, {"bank/*", "reader", false},
        {"read*", "reader", true},        {"ac*", "reader", false},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        trust_for(cases[i].pattern);
        assert_int_equal(runs(cases[i].name, &(struct acceptance){0}), cases[i].runs);
        if (!cases[i].runs)
            assert_contains(error.text, "is trusted, but not for");
        assert_ok(trust_remove("acme", &error), &error);
    }
}

static void a_store_of_another_version_trusts_no_one(void **state)
{
    (void)state;
    harness_write(harness_path("%s/trust.json", home), "{\"version\":2,\"publishers\":[]}");
    assert_false(runs("reader", &(struct acceptance){0}));
    assert_contains(error.text, "newer rvm");
}

static bool loads_base(const struct container *agent, const char *choice,
                       const struct acceptance *acceptance, const char *expected_name)
{
    AUTO_CONTAINER struct container base = {0};
    if (!base_load(&base, agent, choice, acceptance, &error))
        return false;
    if (expected_name)
        assert_string_equal(base.manifest.name, expected_name);
    else
        assert_null(base.path);
    return true;
}

static void a_signed_base_is_found_by_identity_and_no_other_will_do(void **state)
{
    (void)state;
    const struct acceptance none = {0};
    AUTO_BUFFER struct buffer wanted = fixture_bound(&publisher, "old", "");
    struct container agent = {.path = "agent.rvf"};
    agent.manifest.run.base_name = "python";
    agent.manifest.run.base_identity = digest_of(buffer_span(&wanted));

    save_container("bases/python.rvf", "new");
    assert_false(loads_base(&agent, NULL, &none, NULL));
    assert_contains(error.text, "not installed");
    assert_false(loads_base(&agent, "python", &none, NULL));
    assert_contains(error.text, "is not the base");
    assert_ok(loads_base(&agent, save_container("loose.rvf", "old"), &none, "old"), &error);
    save_container("bases/retired.rvf", "old");
    assert_ok(loads_base(&agent, NULL, &none, "old"), &error);
}

static void an_agent_with_no_root_runs_on_an_installed_or_trusted_base(void **state)
{
    (void)state;
    const struct container agent = {.path = "agent.rvf"};
    const struct acceptance pinned = {.identity = &agent.image.identity};
    const struct acceptance keyed = {&publisher.public_key, 1, &agent.image.identity};
    const char *loose = save_container("loose.rvf", "loose");
    save_container("bases/wasm.rvf", "wasm");
    assert_false(loads_base(&agent, NULL, &pinned, NULL));
    assert_ok(loads_base(&agent, "wasm", &pinned, "wasm"), &error);
    assert_false(loads_base(&agent, loose, &pinned, NULL));
    assert_contains(error.text, "is unknown here");
    assert_ok(loads_base(&agent, loose, &keyed, "loose"), &error);
}

static void an_agent_with_its_own_root_takes_no_base(void **state)
{
    (void)state;
    struct payload root = {.role = PAYLOAD_ROOT};
    struct container agent = {.path = "agent.rvf",
                              .manifest = {.payloads = &root, .payload_count = 1}};
    save_container("bases/wasm.rvf", "wasm");
    assert_ok(loads_base(&agent, NULL, &(struct acceptance){0}, NULL), &error);
    assert_false(loads_base(&agent, "wasm", &(struct acceptance){0}, NULL));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(a_publisher_is_trusted_from_adding_until_removal, set_up),
        cmocka_unit_test_setup(a_pattern_limits_what_a_key_may_sign, set_up),
        cmocka_unit_test_setup(a_store_of_another_version_trusts_no_one, set_up),
        cmocka_unit_test_setup(a_signed_base_is_found_by_identity_and_no_other_will_do, set_up),
        cmocka_unit_test_setup(an_agent_with_no_root_runs_on_an_installed_or_trusted_base, set_up),
        cmocka_unit_test_setup(an_agent_with_its_own_root_takes_no_base, set_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
