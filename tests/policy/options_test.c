/* What --grant and --quota accept. */
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/policy/fixture.h"

/* The grant's one spelling, or why it was refused. */
static const char *granted(const char *text)
{
    struct error error;
    AUTO_GRANTS struct grants grants = {0};
    if (!grants_add(&grants, text, &error))
        return harness_path("%s", error.text);
    AUTO_BUFFER struct buffer spelling = {0};
    grant_put(&spelling, &grants.items[0]);
    return harness_path("%s", buffer_string(&spelling));
}

static void a_grant_is_read_only_and_resolved(void **state)
{
    (void)state;
    AUTO_FREE char *home = realpath(harness_scratch(), NULL);
    assert_int_equal(chdir(home), 0);
    assert_int_equal(setenv("HOME", home, true), 0);
    assert_int_equal(mkdir("a:b é", 0700), 0);
    assert_int_equal(symlink("a:b é", "link"), 0);
    assert_string_equal(granted("filesystem=.://w/./x/"),
                        harness_path("filesystem=%s:/w/x:ro", home));
    const char *spelling = harness_path("filesystem=%s/a:b é:/w:rw", home);
    assert_string_equal(granted("filesystem=~/link/:/w:rw"), spelling);
    assert_string_equal(granted(spelling), spelling);
}

static void a_guest_path_has_one_host_path(void **state)
{
    (void)state;
    static char *const cases[][4] = {
        {"/home/a", "/w", "/w/x", "/home/a/x"},
        {"/home/a", "/w", "/w", "/home/a"},
        {"/", "/w", "/w/x", "/x"},
        {"/", "/w", "/w", "/"},
        {"/", "/", "/x", "/x"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct grant grant = {.host_path = cases[i][0], .scope = cases[i][1]};
        AUTO_BUFFER struct buffer path = {0};
        grant_put_host_path(&path, &grant, span_of_string(cases[i][2]));
        assert_string_equal(buffer_string(&path), cases[i][3]);
    }
}

static void a_bad_grant_is_refused_with_the_next_step(void **state)
{
    (void)state;
    const char *file = harness_path("%s/file", harness_scratch());
    harness_write(file, "");
    assert_contains(granted("filesystem"), "CLASS=SCOPE");
    assert_contains(granted("filesystem="), "host folder is missing");
    assert_contains(granted("filesystem=:/w"), "host folder is missing");
    assert_contains(granted("filesystem=/"), "guest folder is missing");
    assert_contains(granted("filesystem=/:rw"), "guest folder is missing");
    assert_contains(granted("filesystem=/:w"), "'w' is not absolute");
    assert_contains(granted("filesystem=/:/w:RW"), "'RW' is not a mode");
    assert_contains(granted("filesystem=/://"), "guest's root");
    assert_contains(granted("filesystem=/:/w/../x"), "'..'");
    assert_contains(granted(harness_path("filesystem=/:/%0300d", 0)), "too long");
    assert_contains(granted(harness_path("filesystem=%s:/w", file)), "is not a folder");
    assert_contains(granted(harness_path("filesystem=%s2:/w", file)),
                    "No such file or directory; make it");
    assert_contains(granted("gpu=0"), "cannot enforce the class 'gpu'");
    assert_contains(granted("clock=on"), "has 'clock' already");
    assert_contains(granted("files=/:/w"), "'files'");
}

static void grants_are_distinct_and_bounded(void **state)
{
    (void)state;
    struct error error;
    AUTO_GRANTS struct grants grants = {0};
    const char *folder = harness_scratch();
    for (int i = 0; i < GRANT_MAX_COUNT; i++)
        assert_ok(grants_add(&grants, harness_path("filesystem=%s:/%d", folder, i), &error),
                  &error);
    assert_false(grants_add(&grants, harness_path("filesystem=%s:/0/:rw", folder), &error));
    assert_contains(error.text, "/0 is granted twice");
    assert_false(grants_add(&grants, harness_path("filesystem=%s:/more", folder), &error));
    assert_contains(error.text, "more than 64");
}

static void a_quota_replaces_its_default_and_periods_combine(void **state)
{
    (void)state;
    struct error error;
    struct quotas quotas = quotas_default();
    const char *const options[] = {"actions=3", "actions=2/s", "read-bytes=10M/h",
                                   "write-bytes=unlimited"};
    for (size_t i = 0; i < COUNT_OF(options); i++)
        assert_ok(quotas_set(&quotas, options[i], &error), &error);
    AUTO_BUFFER struct buffer text = {0};
    quotas_put(&text, &quotas);
    assert_string_equal(
        buffer_string(&text),
        "actions=3 actions=2/s read-bytes=10485760/h net-bytes=274877906944/h "
        "connections=100000/h tokens=100000000/h refusals=100000/h evidence-bytes=17179869184");

    quotas_consume(&quotas, QUOTA_ACTIONS, 2, NOW);
    assert_int_equal(quotas_room(&quotas, QUOTA_ACTIONS, NOW), 0);
    assert_int_equal(quotas_room(&quotas, QUOTA_ACTIONS, NOW + 7200 * SECOND), 1);
}

static void the_defaults_renew_for_as_long_as_an_agent_runs(void **state)
{
    (void)state;
    struct quotas quotas = quotas_default();
    for (uint64_t minute = 0; minute < 60 * 24 * 60; minute++) {
        const uint64_t busy[QUOTA_COUNT] = {100000, 10 * GIB, GIB, 1000};
        for (enum quota quota = 0; quota < QUOTA_COUNT; quota++) {
            assert_true(quotas_room(&quotas, quota, minute * 60 * SECOND) >= busy[quota]);
            quotas_consume(&quotas, quota, busy[quota], minute * 60 * SECOND);
        }
    }
}

static void a_bad_quota_is_refused_with_the_next_step(void **state)
{
    (void)state;
    static const char *const rows[][2] = {
        {"actions", "NAME=N"},
        {"actions=/s", "NAME=N"},
        {"action=1", "did you mean 'actions'?"},
        {"cpu=1", "use one of: actions, read-bytes"},
        {"actions=-1", "whole number"},
        {"actions=99999999999999999999", "whole number"},
        {"read-bytes=lots", "not a size"},
        {"actions=1/m", "/s or /h"},
        {"actions=1/", "/s or /h"},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        struct error error;
        struct quotas quotas = quotas_default();
        assert_false(quotas_set(&quotas, rows[i][0], &error));
        assert_contains(error.text, rows[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_grant_is_read_only_and_resolved),
        cmocka_unit_test(a_guest_path_has_one_host_path),
        cmocka_unit_test(a_bad_grant_is_refused_with_the_next_step),
        cmocka_unit_test(grants_are_distinct_and_bounded),
        cmocka_unit_test(a_quota_replaces_its_default_and_periods_combine),
        cmocka_unit_test(the_defaults_renew_for_as_long_as_an_agent_runs),
        cmocka_unit_test(a_bad_quota_is_refused_with_the_next_step),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
