#include "support/buffer.h"

#include "tests/harness.h"

static void a_slice_never_leaves_its_whole(void **state)
{
    (void)state;
    struct span whole = span_of_string("abcd");
    struct span part;
    assert_true(span_slice(whole, 1, 3, &part) && span_is(part, "bcd"));
    assert_true(span_slice(whole, 4, 0, &part));
    assert_false(span_slice(whole, 5, 0, &part));
    assert_false(span_slice(whole, 1, 4, &part));
    assert_false(span_slice(whole, 2, UINT64_MAX, &part));
    assert_false(span_slice(whole, UINT64_MAX, 2, &part));
    assert_false(span_starts_with(whole, "abcde"));
}

static void a_span_with_a_nul_is_no_string(void **state)
{
    (void)state;
    assert_null(span_to_string(span_of("a\0b", 3)));
    AUTO_FREE char *empty = span_to_string((struct span){0});
    assert_string_equal(empty, "");
}

static void integers_are_little_endian_both_ways(void **state)
{
    (void)state;
    AUTO_BUFFER struct buffer buffer = {0};
    buffer_put_u8(&buffer, 0x01);
    buffer_put_u16(&buffer, 0x0302);
    buffer_put_zeros(&buffer, 4);
    buffer_put_u64(&buffer, 0xff0e0d0c0b0a0908);
    buffer_patch_u32(&buffer, 3, 0x07060504);
    assert_string_equal(buffer_string(&buffer), "\1\2\3\4\5\6\7\10\11\12\13\14\15\16\377");

    struct reader reader = reader_of(buffer_span(&buffer));
    assert_int_equal(reader_u8(&reader), 0x01);
    assert_int_equal(reader_u16(&reader), 0x0302);
    assert_int_equal(reader_u32(&reader), 0x07060504);
    assert_false(reader_done(&reader));
    assert_int_equal(reader_u64(&reader), 0xff0e0d0c0b0a0908);
    assert_true(reader_done(&reader));
}

static void a_buffer_keeps_its_contents_as_it_grows_and_shrinks(void **state)
{
    (void)state;
    AUTO_BUFFER struct buffer buffer = {0};
    for (int i = 0; i < 5000; i++)
        buffer_put_format(&buffer, "%04d", i);
    buffer_drop_front(&buffer, 4 * 1234);
    buffer_truncate(&buffer, 8);
    assert_string_equal(buffer_string(&buffer), "12341235");
}

static void after_a_read_past_the_end_every_read_fails(void **state)
{
    (void)state;
    struct reader reader = reader_of(span_of_string("abc"));
    assert_int_equal(reader_u32(&reader), 0);
    assert_int_equal(reader_u8(&reader), 0);
    assert_int_equal(reader_peek(&reader), -1);
    uint8_t copy[2] = {1, 1};
    reader_copy(&reader, copy, sizeof copy);
    assert_true(span_is_zero(span_of(copy, sizeof copy)));
    assert_int_equal(reader_take(&reader, 0).length, 0);
    assert_false(reader_done(&reader));
}

static void a_reader_splits_at_separators(void **state)
{
    (void)state;
    struct reader reader = reader_of(span_of_string("a::bc"));
    assert_true(span_is(reader_until(&reader, ':'), "a"));
    assert_true(span_is(reader_until(&reader, ':'), ""));
    assert_false(reader_accept(&reader, "bcd"));
    assert_true(reader_accept(&reader, "b"));
    assert_true(span_is(reader_until(&reader, ':'), "c"));
    assert_true(reader_done(&reader));
}

static void a_line_is_taken_only_with_its_newline(void **state)
{
    (void)state;
    struct span line;
    struct reader reader = reader_of(span_of_string("a\n\ntorn"));
    assert_true(reader_take_line(&reader, &line) && span_is(line, "a"));
    assert_true(reader_take_line(&reader, &line) && span_is(line, ""));
    assert_false(reader_take_line(&reader, &line));
    assert_true(span_is(line, "torn") && span_is(reader.rest, "torn"));
}

static void a_span_ends_only_with_what_it_wholly_holds(void **state)
{
    (void)state;
    assert_true(span_ends_with(span_of_string("a.rvf"), ".rvf"));
    assert_true(span_ends_with(span_of_string(".rvf"), ".rvf"));
    assert_false(span_ends_with(span_of_string("rvf"), ".rvf"));
    assert_false(span_ends_with(span_of_string("a.rvf.b"), ".rvf"));
    assert_false(span_ends_with((struct span){0}, ".rvf"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_span_ends_only_with_what_it_wholly_holds),
        cmocka_unit_test(a_slice_never_leaves_its_whole),
        cmocka_unit_test(a_span_with_a_nul_is_no_string),
        cmocka_unit_test(integers_are_little_endian_both_ways),
        cmocka_unit_test(a_buffer_keeps_its_contents_as_it_grows_and_shrinks),
        cmocka_unit_test(after_a_read_past_the_end_every_read_fails),
        cmocka_unit_test(a_reader_splits_at_separators),
        cmocka_unit_test(a_line_is_taken_only_with_its_newline),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
