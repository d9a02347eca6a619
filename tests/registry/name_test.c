#include "supply/registry/name.h"

#include "tests/harness.h"

/* The pre-releases are the example of Semantic Versioning 2.0.0, section 11. */
static void versions_have_their_precedence(void **state)
{
    (void)state;
    static const char *const rising[] = {
        "0.9",
        "1.0.0-alpha",
        "1.0.0-alpha.1",
        "1.0.0-alpha.beta",
        "1.0.0-beta",
        "1.0.0-beta.2",
        "1.0.0-beta.11",
        "1.0.0-rc.1",
        "1.0.0",
        "1.0.0.1",
        "v1.9.0",
        "1.10.0",
        "99999999999999999999998",
        "99999999999999999999999",
        "nightly",
    };
    for (size_t i = 0; i < COUNT_OF(rising); i++) {
        for (size_t j = 0; j < COUNT_OF(rising); j++) {
            int order = version_compare(rising[i], rising[j]);
            assert_int_equal((order > 0) - (order < 0), (i > j) - (i < j));
        }
    }
    assert_int_equal(version_compare("1.0.0+a-b", "1.00.0+c"), 0);
}

static void a_release_has_a_name_that_can_be_asked_for(void **state)
{
    (void)state;
    static const struct {
        const char *name;
        const char *version;
        bool is_fit;
    } cases[] = {
        {"acme/tool", "1.0", true},     {"Acme Inc./tool", "1", true},
        {"@acme/tool", "1", true},      {"me@example.org/tool", "1", true},
        {"tool", "1", false},           {"acme/", "1", false},
        {"acme/to@ol", "1", false},     {"acme/tool", "", false},
        {"acme/tool", "latest", false}, {"acme/tool", "1/2", false},
        {"../tool", "1", false},        {"/etc/tool", "1", false},
        {"acme/to\nol", "1", false},    {"acme/\xff", "1", false},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct error error;
        assert_int_equal(name_check(cases[i].name, cases[i].version, &error), cases[i].is_fit);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(versions_have_their_precedence),
        cmocka_unit_test(a_release_has_a_name_that_can_be_asked_for),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
