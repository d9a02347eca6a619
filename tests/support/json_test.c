#include "support/json.h"

#include <string.h>

#include "support/file.h"
#include "support/json_equal.h"
#include "support/stored.h"
#include "tests/harness.h"

static struct error error;

/* NULL if the document lies outside the subset that we sign. */
static const char *canonical(struct span text)
{
    AUTO_JSON cJSON *json = json_parse(text, &error);
    assert_ok(json != NULL, &error);
    AUTO_BUFFER struct buffer out = {0};
    return json_put_canonical(&out, json) ? harness_path("%s", buffer_string(&out)) : NULL;
}

static void what_cjson_alone_would_let_through_is_refused(void **state)
{
    (void)state;
    static const char *const documents[] = {
        "{\"a\":1,\"a\":2}",
        "[{\"a\":1,\"b\":2,\"\\u0061\":3}]",
        "\"a\\u0000b\"",
        "\"\\uZZZZ\"",
        "\"\\x41\"",
        "\"\\ud800\"",
        "\"\\udc00\\ud800\"",
        "\"\xff\"",
        "\"\xc0\xaf\"",
        "\"a\tb\"",
        "\xef\xbb\xbf{}",
        "[1,\x01 2]",
        "[\f]",
        "01",
        "1.",
        "-.5",
        "+1",
        "1e",
        "1e999",
        "{} x",
        "{}{}",
        "[1,]",
        "{\"a\":1,}",
        "{a:1}",
        "nul",
        "",
        "\"open",
    };
    for (size_t i = 0; i < COUNT_OF(documents); i++) {
        if (json_parse(span_of_string(documents[i]), &error))
            fail_msg("accepted: %s", documents[i]);
        assert_int_equal(error.kind, ERROR_CONFIG);
    }
    assert_null(json_parse(span_of("\"a\0b\"", 5), &error));
    assert_null(json_parse(span_of("[1,\0 2]", 7), &error));
    assert_null(json_parse(span_of("{}\0x", 4), &error));
}

static void an_error_gives_its_line_and_column(void **state)
{
    (void)state;
    assert_null(json_parse(span_of_string("{\n  \"a\": 1\n  \"b\": 2}"), &error));
    assert_contains(error.text, "line 3, column 3: expected ',' or '}'");
}

static void nesting_is_bounded(void **state)
{
    (void)state;
    char text[2 * (JSON_MAX_DEPTH + 1)];
    memset(text, '[', sizeof text / 2);
    memset(&text[sizeof text / 2], ']', sizeof text / 2);
    assert_null(json_parse(span_of(text, sizeof text), &error));
    assert_non_null(canonical(span_of(&text[1], sizeof text - 2)));
}

static void members_are_found_by_exact_name_and_type(void **state)
{
    (void)state;
    const char *text = "{\"Name\":\"x\",\"big\":4294967296,\"low\":-1,\"half\":0.5,"
                       "\"unsafe\":9007199254740993}";
    AUTO_JSON cJSON *json = json_parse(span_of_string(text), &error);
    assert_true(json_string_is(json, "Name", "x"));
    assert_null(json_get(json, "name"));
    assert_null(json_get_string(json, "big"));
    assert_null(json_get(json_get(json, "Name"), "x"));
    uint64_t value;
    assert_true(json_get_u64(json, "big", &value) && value == 4294967296);
    static const char *const no_counts[] = {"low", "half", "unsafe", "Name", "absent"};
    for (size_t i = 0; i < COUNT_OF(no_counts); i++)
        assert_false(json_get_u64(json, no_counts[i], &value));
}

static void an_array_lists_only_its_own_whole_strings(void **state)
{
    (void)state;
    AUTO_JSON cJSON *array = json_parse(span_of_string("[1, [\"inner\"], \"last\"]"), &error);
    assert_true(json_lists(array, "last"));
    assert_false(json_lists(array, "las"));
    assert_false(json_lists(array, "1"));
    assert_false(json_lists(array, "inner"));
    assert_false(json_lists(NULL, "last"));
}

static void canonical_numbers_are_exact_or_refused(void **state)
{
    (void)state;
    assert_string_equal(canonical(span_of_string("[9007199254740991, 1e15, -0, 2.0]")),
                        "[9007199254740991,1000000000000000,0,2]");
    assert_null(canonical(span_of_string("[0.30000000000000004]")));
    assert_null(canonical(span_of_string("{\"a\":9007199254740992}")));
}

static void canonical_strings_escape_only_what_they_must(void **state)
{
    (void)state;
    assert_string_equal(canonical(span_of_string("\"\\u001F\\u0008\\/\\u00e9\\u007f\\\\\\\"\"")),
                        "\"\\u001f\\b/\u00e9\x7f\\\\\\\"\"");
}

static void the_published_rfc_8785_pairs_match(void **state)
{
    (void)state;
    static const char *const names[] = {"arrays", "french", "structures", "unicode", "weird"};
    const char *folder = harness_data("jcs");
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        AUTO_BUFFER struct buffer input = {0};
        AUTO_BUFFER struct buffer output = {0};
        assert_ok(
            file_read(harness_path("%s/input/%s.json", folder, names[i]), MIB, &input, &error) &&
                file_read(harness_path("%s/output/%s.json", folder, names[i]), MIB, &output,
                          &error),
            &error);
        assert_string_equal(canonical(buffer_span(&input)), buffer_string(&output));
    }
}

static void any_bytes_can_be_added_and_both_printers_agree(void **state)
{
    (void)state;
    uint64_t seed = 1;
    for (int round = 0; round < 500; round++) {
        uint64_t bytes = harness_random(&seed);
        AUTO_JSON cJSON *json = json_new_object();
        json_add_bytes(json, "z", span_of(&bytes, sizeof bytes));
        json_add_u64(json_add_array(json, "a"), NULL, bytes >> round % 64);
        AUTO_BUFFER struct buffer compact = {0};
        AUTO_BUFFER struct buffer readable = {0};
        assert_true(json_put_canonical(&compact, json));
        json_put_readable(&readable, json);
        assert_string_equal(canonical(buffer_span(&readable)), buffer_string(&compact));
    }
}

static void a_member_replaces_one_of_its_name(void **state)
{
    (void)state;
    AUTO_JSON cJSON *json = json_new_object();
    json_add_string(json_add_object(json, "event"), "inner", "a detail");
    json_add_bool(json, "Event", true);
    json_add_string(json, "event", "decision");
    AUTO_BUFFER struct buffer text = {0};
    assert_true(json_put_canonical(&text, json));
    assert_string_equal(buffer_string(&text), "{\"Event\":true,\"event\":\"decision\"}");
}

/* A guest names a host command's variables. */
static void a_name_that_is_not_utf8_is_escaped(void **state)
{
    (void)state;
    AUTO_JSON cJSON *json = json_new_object();
    json_add_string(json, "a\xff", "a\xff");
    assert_string_equal(json->child->string, json->child->valuestring);
    assert_null(strchr(json->child->string, '\xff'));
}

/* A document that passes the check and then fails in cJSON would be an internal error. */
static void cjson_reads_all_that_the_check_accepts(void **state)
{
    (void)state;
    static const char original[] = "{\"a\":[-1.5e+3,true,null,\"\\ud83d\\ude00\\n\"],\"b\":{}}";
    static const char alphabet[] = "{}[]\",:\\u0189de.+- \n\xc3\xa9";
    uint64_t seed = 2;
    for (int round = 0; round < 20000; round++) {
        char text[sizeof original - 1];
        memcpy(text, original, sizeof text);
        for (int change = 0; change <= round % 3; change++) {
            size_t place = harness_random(&seed) % sizeof text;
            text[place] = alphabet[harness_random(&seed) % sizeof alphabet];
        }
        AUTO_JSON cJSON *json = json_parse(span_of(text, sizeof text), &error);
        assert_true(json || error.kind == ERROR_CONFIG);
    }
}

static void assert_exact(const char *text, const char *compact, const char *normal)
{
    struct error error;
    AUTO_JSON cJSON *json = json_parse_exact(span_of_string(text), &error);
    assert_ok(json != NULL, &error);
    AUTO_BUFFER struct buffer out = {0};
    json_put_compact(&out, json);
    assert_string_equal(buffer_string(&out), compact);
    buffer_truncate(&out, 0);
    json_put_normal(&out, json);
    assert_string_equal(buffer_string(&out), normal);
}

static void exact_numbers_lose_no_digit_and_have_one_normal_form(void **state)
{
    (void)state;
    static const char *const numbers[][2] = {
        {"9007199254740993", "9007199254740993"},
        {"0.10000000000000000001", "0.10000000000000000001"},
        {"1.0", "1"},
        {"-150E-2", "-1.5"},
        {"0.012e+5", "1200"},
        {"-0.0e7", "0"},
        {"1e-6", "0.000001"},
        {"0.00000012", "1.2e-7"},
        {"10e99", "1e+100"},
        {"1e-99999999999999999999", "1e-99999999999999999999"},
    };
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        assert_exact(numbers[i][0], numbers[i][0], numbers[i][1]);
    assert_exact("{ \"b-1\\\"2\": [true, 3.0, \"4\\\\\"], \"a\": -5 }",
                 "{\"b-1\\\"2\":[true,3.0,\"4\\\\\"],\"a\":-5}",
                 "{\"a\":-5,\"b-1\\\"2\":[true,3,\"4\\\\\"]}");
}

static bool are_equal(const char *a, const char *b)
{
    AUTO_JSON cJSON *left = json_parse(span_of_string(a), &error);
    AUTO_JSON cJSON *right = json_parse(span_of_string(b), &error);
    assert_ok(left && right, &error);
    return json_equal(left, right);
}

static void comparing_is_exact_and_ends_at_any_depth(void **state)
{
    (void)state;
    assert_true(are_equal("{\"a\":1.0,\"b\":[\"c\"]}", "{\"b\":[\"c\"],\"a\":1}"));
    assert_false(are_equal("9007199254740991", "9007199254740990"));
    assert_false(are_equal("\"1\"", "1"));
    assert_false(json_equal(NULL, NULL));
    const char *deep = "0";
    for (int depth = 0; depth < JSON_MAX_DEPTH; depth++)
        deep = harness_path("{\"a\":%s}", deep);
    assert_true(are_equal(deep, deep));
}

static void a_stored_file_starts_blank_and_must_keep_its_version_and_members(void **state)
{
    (void)state;
    static const struct stored_format format = {2, KIB, "{\"keys\": []}"};
    static const char *const unfit[] = {
        "{\"version\": 1, \"keys\": []}",
        "{\"version\": 2, \"keys\": {}}",
        "{\"version\": 2}",
        "{\"keys\": []}",
        "[]",
    };
    const char *path = harness_path("%s/stored.json", harness_scratch());
    AUTO_JSON cJSON *blank = stored_read(path, &format, &error);
    assert_true(stored_fits(blank, &format));
    for (size_t i = 0; i < COUNT_OF(unfit); i++) {
        harness_write(path, unfit[i]);
        AUTO_JSON cJSON *json = stored_read(path, &format, &error);
        assert_non_null(json);
        assert_false(stored_fits(json, &format));
    }
    harness_write(path, "{");
    assert_null(stored_read(path, &format, &error));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(exact_numbers_lose_no_digit_and_have_one_normal_form),
        cmocka_unit_test(what_cjson_alone_would_let_through_is_refused),
        cmocka_unit_test(an_error_gives_its_line_and_column),
        cmocka_unit_test(nesting_is_bounded),
        cmocka_unit_test(comparing_is_exact_and_ends_at_any_depth),
        cmocka_unit_test(members_are_found_by_exact_name_and_type),
        cmocka_unit_test(an_array_lists_only_its_own_whole_strings),
        cmocka_unit_test(canonical_numbers_are_exact_or_refused),
        cmocka_unit_test(canonical_strings_escape_only_what_they_must),
        cmocka_unit_test(the_published_rfc_8785_pairs_match),
        cmocka_unit_test(any_bytes_can_be_added_and_both_printers_agree),
        cmocka_unit_test(a_member_replaces_one_of_its_name),
        cmocka_unit_test(a_name_that_is_not_utf8_is_escaped),
        cmocka_unit_test(a_stored_file_starts_blank_and_must_keep_its_version_and_members),
        cmocka_unit_test(cjson_reads_all_that_the_check_accepts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
