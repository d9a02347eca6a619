/* Options, the config file and env files, as people write them. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "partition/options.h"
#include "support/clock.h"

#include "rvf/manifest.h"
#include "tests/harness.h"

static const char *file_of(const char *text)
{
    const char *path = harness_path("%s/file", harness_scratch());
    harness_write(path, text);
    return path;
}

static const char *joined(const struct environment *environment)
{
    const char *text = "";
    for (size_t i = 0; i < environment->count; i++)
        text = harness_path("%s[%s]", text, environment->items[i]);
    return text;
}

static void env_files_are_read_as_people_write_them(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"", ""},
        {"# note\n\n  \t\n  # indented\nA=1", "[A=1]"},
        {"\xef\xbb\xbf"
         "A=1\r\nB=2\r\n",
         "[A=1][B=2]"},
        {"export A=1\nexport\tB=2\nexport=3\nexported = 4", "[A=1][B=2][export=3][exported=4]"},
        {"  A = two words  \n", "[A=two words]"},
        {"A=\nB= # none\nC=''", "[A=][B=][C=]"},
        {"A=pass#word # note\nB=#1", "[A=pass#word][B=#1]"},
        {"A=x=y==\nB=it's", "[A=x=y==][B=it's]"},
        {"A=' $HOME \\n # ' # note", "[A= $HOME \\n # ]"},
        {"A=\"\\\"q\\\"\\n\\\\ \\$ C:\\dir\"", "[A=\"q\"\n\\ $ C:\\dir]"},
        {"KEY=\"one\ntwo\"\nNEXT=$KEY", "[KEY=one\ntwo][NEXT=$KEY]"},
        {"B=1\nA_=2\nA=3\nB=4", "[A=3][A_=2][B=4]"},
        {"FROM_HOST # passed on", "[FROM_HOST=value]"},
    };
    setenv("FROM_HOST", "value", 1);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct error error;
        AUTO_ENVIRONMENT struct environment environment = {0};
        assert_ok(environment_read_file(&environment, file_of(cases[i][0]), &error), &error);
        assert_string_equal(joined(&environment), cases[i][1]);
    }
}

static void a_bad_env_line_is_named_but_never_quoted(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"A=1\nB=\"hunter2\n\n", "line 2: the value's quote is never closed"},
        {"A='x\ny'\nB='a'hunter2", "line 3: text follows the closing quote"},
        {"A: hunter2", "line 1: expected NAME=VALUE"},
        {"=hunter2", "line 1: expected NAME=VALUE"},
        {"A=wrapped\nhunter2", "line 2: a name stands alone"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct error error;
        AUTO_ENVIRONMENT struct environment environment = {0};
        assert_false(environment_read_file(&environment, file_of(cases[i][0]), &error));
        assert_contains(error.text, cases[i][1]);
        assert_null(strstr(error.text, "hunter2"));
    }
}

static void nothing_given_yields_the_defaults(void **state)
{
    (void)state;
    struct error error;
    AUTO_RUN_OPTIONS struct run_options options = {0};
    assert_ok(options_resolve(&options, &(struct settings){0}, &error), &error);
    assert_int_equal(options.memory, 256 * MIB);
    assert_int_equal(options.cpus, 1);
    assert_int_equal(options.timeout, 0);
    assert_string_equal(options.backend, "kvm");
    assert_int_equal(options.sync, WITNESS_SYNC_GROUP);
}

static void a_config_takes_each_natural_json_form(void **state)
{
    (void)state;
    AUTO_SETTINGS struct settings flags = {0};
    settings_add(&flags, OPTION_CONFIG,
                 file_of("{\"memory\": \"33M\", \"cpus\": 2, \"timeout\": 1.5, \"json\": true,"
                         " \"key\": \"one\", \"grant\": [\"a\", \"b\"], \"base\": null,"
                         " \"sync\": \"every\", \"quota\": {\"actions\": 7},"
                         " \"env\": {\"N\": 8080, \"ON\": true, \"S\": \"\"}}"));
    struct error error;
    AUTO_RUN_OPTIONS struct run_options options = {0};
    assert_ok(options_resolve(&options, &flags, &error), &error);
    assert_int_equal(options.memory, 34 * MIB);
    assert_int_equal(options.cpus, 2);
    assert_int_equal(options.timeout, 1500 * MILLISECOND);
    assert_true(options.json);
    assert_int_equal(options.keys.count, 1);
    assert_int_equal(options.grants.count, 2);
    assert_null(options.base);
    assert_int_equal(options.sync, WITNESS_SYNC_EVERY);
    assert_int_equal(quotas_room(&options.quotas, QUOTA_ACTIONS, 0), 7);
    assert_string_equal(joined(&options.environment), "[N=8080][ON=true][S=]");
}

static void flags_replace_a_list_and_override_by_name(void **state)
{
    (void)state;
    AUTO_SETTINGS struct settings flags = {0};
    settings_add(&flags, OPTION_GRANT, "flag");
    settings_add(&flags, OPTION_MEMORY, "64M");
    settings_add(&flags, OPTION_ENV, "C=flag");
    settings_add(&flags, OPTION_ENV_FILE, file_of("B=file\nC=file"));
    settings_add(&flags, OPTION_QUOTA, "actions=9");
    settings_add(&flags, OPTION_CONFIG,
                 file_of("{\"grant\": [\"a\", \"b\"], \"memory\": \"1G\","
                         " \"env\": [\"A=config\", \"B=config\"],"
                         " \"quota\": [\"actions=1\", \"refusals=2\"]}"));
    struct error error;
    AUTO_RUN_OPTIONS struct run_options options = {0};
    assert_ok(options_resolve(&options, &flags, &error), &error);
    assert_int_equal(options.grants.count, 1);
    assert_string_equal(options.grants.items[0], "flag");
    assert_int_equal(options.memory, 64 * MIB);
    assert_string_equal(joined(&options.environment), "[A=config][B=file][C=flag]");
    assert_int_equal(quotas_room(&options.quotas, QUOTA_ACTIONS, 0), 9);
    assert_int_equal(quotas_room(&options.quotas, QUOTA_REFUSALS, 0), 2);
}

static void a_bad_config_names_its_key(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"[]", "expected an object"},
        {"{\"cpus\": 1,\n}", "remove the comma"},
        {"// mine\n{}", "JSON has no comments"},
        {"```json\n{}\n```", "Markdown fence"},
        {"{'cpus': 1}", "plain double quotes"},
        {"", "it is empty"},
        {"{\"grants\": []}", "unknown key \"grants\"; the keys are key, identity"},
        {"{\"config\": \"other\"}", "unknown key \"config\""},
        {"{\"json\": \"yes\"}", "\"json\": expected true or false"},
        {"{\"memory\": [\"1G\"]}", "\"memory\": expected"},
        {"{\"memory\": 512}", "\"memory\": '512' is not from 4M"},
        {"{\"grant\": [[]]}", "\"grant\": expected"},
        {"{\"env\": {\"VERSION\": 3.10}}", "\"env\": expected"},
        {"{\"cpus\": 0}", "\"cpus\": '0' is not"},
        {"{\"guest\": \"bsd\"}", "'bsd' is not one of micro, linux"},
        {"{\"workdir\": \"here\"}", "not an absolute path"},
        {"{\"identity\": \"sha256:00\"}", "64 hex digits"},
        {"{\"nonce\": \"short\"}", "\"nonce\": "},
        {"{\"policy\": \"\"}", "the value is empty"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_SETTINGS struct settings flags = {0};
        settings_add(&flags, OPTION_CONFIG, file_of(cases[i][0]));
        struct error error;
        AUTO_RUN_OPTIONS struct run_options options = {0};
        assert_false(options_resolve(&options, &flags, &error));
        assert_contains(error.text, cases[i][1]);
    }
}

static void variables_stay_sorted_up_to_their_limit(void **state)
{
    (void)state;
    struct error failure;
    AUTO_ENVIRONMENT struct environment environment = {0};
    char text[sizeof "V-2147483648=1"];
    for (int i = 0; i < RUN_MAX_VARIABLES; i++) {
        snprintf(text, sizeof text, "V%05d=1", i ^ 0xff);
        assert_ok(environment_give(&environment, text, &failure), &failure);
    }
    for (size_t i = 1; i < environment.count; i++)
        assert_true(strcmp(environment.items[i - 1], environment.items[i]) < 0);
    assert_ok(environment_give(&environment, "V00007=again", &failure), &failure);
    assert_string_equal(environment.items[7], "V00007=again");
    assert_false(environment_give(&environment, "W=1", &failure));
    assert_contains(failure.text, "more than 32768 variables");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(env_files_are_read_as_people_write_them),
        cmocka_unit_test(a_bad_env_line_is_named_but_never_quoted),
        cmocka_unit_test(nothing_given_yields_the_defaults),
        cmocka_unit_test(a_config_takes_each_natural_json_form),
        cmocka_unit_test(flags_replace_a_list_and_override_by_name),
        cmocka_unit_test(a_bad_config_names_its_key),
        cmocka_unit_test(variables_stay_sorted_up_to_their_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
