#include "support/text.h"

#include "support/clock.h"
#include "tests/harness.h"

#define BYTES(literal) span_of(literal, sizeof(literal) - 1)

static struct error error;

static void every_character_survives_utf8_and_no_surrogate_does(void **state)
{
    (void)state;
    AUTO_BUFFER struct buffer bytes = {0};
    for (int32_t character = 0; character <= 0x110000; character++) {
        buffer_truncate(&bytes, 0);
        text_put_character(&bytes, character);
        struct reader reader = reader_of(buffer_span(&bytes));
        bool exists = character < 0xd800 || (character >= 0xe000 && character < 0x110000);
        assert_int_equal(text_take_character(&reader), exists ? character : -1);
        assert_int_equal(reader_done(&reader), exists);
    }
}

static void overlong_and_broken_sequences_are_not_utf8(void **state)
{
    (void)state;
    static const char *const broken[] = {
        "\x80",     "\xc0\xaf", "\xe0\x80\xaf",         "\xf0\x8f\xbf\xbf",
        "\xe2\x82", "\xc3(",    "\xf8\x88\x80\x80\x80",
    };
    for (size_t i = 0; i < COUNT_OF(broken); i++)
        assert_false(text_is_utf8(span_of_string(broken[i])));
}

static void escaping_keeps_different_names_different(void **state)
{
    (void)state;
    AUTO_BUFFER struct buffer out = {0};
    text_put_escaped(&out, BYTES("\xff \\xff \0 \u00e9 \xe2\x82"));
    assert_string_equal(buffer_string(&out), "\\xff \\\\xff \\x00 \u00e9 \\xe2\\x82");
}

static void safe_text_cannot_drive_a_terminal(void **state)
{
    (void)state;
    AUTO_BUFFER struct buffer out = {0};
    text_put_safe(&out, BYTES("\r\n\x1b[0m\x7f\x9b\xc2\x9b\xe2\x80\xa8\xe2\x81\xa9\u00e9"));
    assert_string_equal(buffer_string(&out),
                        "\\x0d\\x0a\\x1b[0m\\x7f\\x9b\\u009b\\u2028\\u2069\u00e9");
}

static void a_file_reads_the_same_however_an_editor_saved_it(void **state)
{
    (void)state;
    const struct span saved[] = {
        BYTES("a\n\U0001f600\n"),
        BYTES("\xef\xbb\xbf"
              "a\r\n\U0001f600\r"),
        BYTES("\xff\xfe"
              "a\0\r\0\n\0\x3d\xd8\x00\xde\n\0"),
        BYTES("\xfe\xff\0a\0\n\xd8\x3d\xde\x00\0\n"),
    };
    for (size_t i = 0; i < COUNT_OF(saved); i++) {
        AUTO_BUFFER struct buffer out = {0};
        assert_ok(text_decode(saved[i], &out, &error), &error);
        assert_string_equal(buffer_string(&out), "a\n\U0001f600\n");
    }
}

static void a_file_that_is_not_text_is_refused_at_its_line(void **state)
{
    (void)state;
    const struct span saved[] = {
        BYTES("a\r\ncaf\xe9"),
        BYTES("a\n\0"),
        BYTES("\xff\xfe\n\0z"),
        BYTES("\xff\xfe\n\0\x3d\xd8"),
        BYTES("\xff\xfe\n\0\x00\xde\x00\xde"),
    };
    for (size_t i = 0; i < COUNT_OF(saved); i++) {
        AUTO_BUFFER struct buffer out = {0};
        assert_false(text_decode(saved[i], &out, &error));
        assert_contains(error.text, "line 2");
    }
}

static void hex_and_decimal_take_their_digits_and_nothing_else(void **state)
{
    (void)state;
    uint8_t bytes[2];
    assert_true(text_from_hex(text_trim(BYTES(" \t0aFf\n")), bytes, 2));
    assert_memory_equal(bytes, "\x0a\xff", 2);
    assert_false(text_from_hex(BYTES("0aF"), bytes, 2));
    assert_false(text_from_hex(BYTES("0x0a"), bytes, 2));

    uint64_t value;
    assert_true(text_parse_u64(BYTES("18446744073709551615"), &value) && value == UINT64_MAX);
    static const char *const bad[] = {"", "18446744073709551616", "-1", "+1", " 1", "1.0"};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_false(text_parse_u64(span_of_string(bad[i]), &value));
}

static uint64_t parsed(bool (*parse)(const char *, uint64_t *, struct error *), const char *text)
{
    uint64_t value;
    assert_ok(parse(text, &value, &error), &error);
    return value;
}

static void sizes_and_durations_read_as_people_write_them(void **state)
{
    (void)state;
    assert_int_equal(parsed(text_parse_size, "4096"), 4096);
    assert_int_equal(parsed(text_parse_size, "64k"), 64 * KIB);
    assert_int_equal(parsed(text_parse_size, "256 MB"), 256 * MIB);
    assert_int_equal(parsed(text_parse_size, "1.5GiB"), 1536 * MIB);
    assert_int_equal(parsed(text_parse_duration, "30"), 30 * SECOND);
    assert_int_equal(parsed(text_parse_duration, "0.05s"), 50 * MILLISECOND);
    assert_int_equal(parsed(text_parse_duration, "1h30m"), 5400 * SECOND);

    static const char *const bad[] = {"", "m", "-1", "1.", "1.2.3", "1x", "1,5", "99999999999999m"};
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        uint64_t value;
        assert_false(text_parse_size(bad[i], &value, &error));
        assert_false(text_parse_duration(bad[i], &value, &error));
    }
}

static void two_bare_numbers_are_no_duration(void **state)
{
    (void)state;
    uint64_t value;
    assert_false(text_parse_duration("1 30", &value, &error));
    assert_false(text_parse_duration("1h30", &value, &error));
}

static void a_timestamp_is_utc_to_the_millisecond(void **state)
{
    (void)state;
    assert_string_equal(clock_timestamp(951782400 * SECOND + 7999999).text,
                        "2000-02-29T00:00:00.007Z");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_character_survives_utf8_and_no_surrogate_does),
        cmocka_unit_test(overlong_and_broken_sequences_are_not_utf8),
        cmocka_unit_test(escaping_keeps_different_names_different),
        cmocka_unit_test(safe_text_cannot_drive_a_terminal),
        cmocka_unit_test(a_file_reads_the_same_however_an_editor_saved_it),
        cmocka_unit_test(a_file_that_is_not_text_is_refused_at_its_line),
        cmocka_unit_test(hex_and_decimal_take_their_digits_and_nothing_else),
        cmocka_unit_test(sizes_and_durations_read_as_people_write_them),
        cmocka_unit_test(two_bare_numbers_are_no_duration),
        cmocka_unit_test(a_timestamp_is_utc_to_the_millisecond),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
