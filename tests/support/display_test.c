#include "support/display.h"

#include "support/json.h"
#include "support/text.h"
#include "tests/harness.h"

/* In pieces of `step` bytes. */
static struct buffer show(struct span bytes, size_t step)
{
    struct buffer out = {0};
    struct display display = {0};
    for (struct reader rest = reader_of(bytes); !reader_done(&rest);)
        display_put(&display, &out, reader_take(&rest, size_min(step, rest.rest.length)));
    display_finish(&display, &out);
    return out;
}

static void text_passes_and_controls_are_spelled_out_however_it_is_cut(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"caf\u00e9\t\U0001f600\\\n\n", "caf\u00e9\t\U0001f600\\\n\n"},
        {"\x1b]52;c;aGk=\a\b\x7f", "\\x1b]52;c;aGk=\\x07\\x08\\u007f"},
        {"\xc2\x9bJ\x9bJ\xe2\x80\xae", "\\u009bJ\\x9bJ\\u202e"},
        {"\xe2\x80\x1b\xc0\x9b\xf0\x9f", "\\xe2\\x80\\x1b\\xc0\\x9b\\xf0\\x9f"},
        {"dos\r\n\r\nlines\r\r\n", "dos\n\nlines\n"},
        {"\r10%\r20%\r\n", "10%\n20%\n"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        for (size_t step = 1; step <= strlen(cases[i][0]); step++) {
            AUTO_BUFFER struct buffer out = show(span_of_string(cases[i][0]), step);
            assert_string_equal(buffer_string(&out), cases[i][1]);
        }
    }
}

static void any_bytes_are_spelled_as_in_a_safe_line(void **state)
{
    (void)state;
    static const uint8_t alphabet[] = {0,    0x1b, 'a',  0x80, 0x81, 0x9b, 0x9c, 0xa6, 0xae,
                                       0xc0, 0xc2, 0xd8, 0xe0, 0xe2, 0xed, 0xf0, 0xf4, 0xff};
    uint64_t seed = 1;
    AUTO_BUFFER struct buffer bytes = {0};
    while (bytes.length < 200000)
        buffer_put_u8(&bytes, alphabet[harness_random(&seed) % sizeof alphabet]);
    AUTO_BUFFER struct buffer safe = {0};
    text_put_safe(&safe, buffer_span(&bytes));
    AUTO_BUFFER struct buffer out = show(buffer_span(&bytes), 3);
    assert_true(span_equal(buffer_span(&out), buffer_span(&safe)));
}

static void json_keeps_its_value(void **state)
{
    (void)state;
    AUTO_BUFFER struct buffer characters = {0};
    for (uint32_t character = 1; character < 0x2100; character++)
        text_put_character(&characters, character);
    AUTO_JSON cJSON *json = json_new_object();
    json_add_string(json, "all", buffer_string(&characters));
    AUTO_BUFFER struct buffer text = {0};
    json_put_readable(&text, json);

    struct error error;
    AUTO_BUFFER struct buffer out = show(buffer_span(&text), SIZE_MAX);
    AUTO_JSON cJSON *again = json_parse(buffer_span(&out), &error);
    assert_ok(again, &error);
    assert_true(cJSON_Compare(json, again, true));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(text_passes_and_controls_are_spelled_out_however_it_is_cut),
        cmocka_unit_test(any_bytes_are_spelled_as_in_a_safe_line),
        cmocka_unit_test(json_keeps_its_value),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
