#include "broker/network/tls.h"
#include "support/text.h"
#include "tests/harness.h"

#define HOST "mock.test"
#define MAX_RECORD 16384
#define SERVER_NAME 0
#define PADDING 21
#define ENCRYPTED_HELLO 0xfe0d
#define RETRY_MARK "cf21ad74e59a6111be1d8c021e65b891c2a211167abb8c5e079e09e2c8a8339c"
#define OTHER_RANDOM "1111111111111111111111111111111111111111111111111111111111111111"
#define BYTES(literal) span_of(literal, sizeof(literal) - 1)

static struct endpoint endpoint;
static struct tls_watch watch;
static struct buffer extensions; /* of the next hello */
static struct buffer held;

static void begin(const char *text)
{
    struct error error;
    assert_ok(endpoint_parse(span_of_string(text), &endpoint, &error), &error);
    watch = (struct tls_watch){.endpoint = &endpoint};
    buffer_release(&extensions);
    buffer_release(&held);
}

static void put_vector(struct buffer *out, size_t size, struct span bytes)
{
    while (size-- > 0)
        buffer_put_u8(out, (uint8_t)(bytes.length >> (8 * size)));
    buffer_put(out, bytes);
}

static void add_extension(uint16_t type, struct span data)
{
    buffer_put_u16(&extensions, htons(type));
    put_vector(&extensions, 2, data);
}

/* One extension, with a name for each word. */
static void add_names(struct span names)
{
    AUTO_BUFFER struct buffer list = {0};
    for (struct reader words = reader_of(names); !reader_done(&words);) {
        buffer_put_u8(&list, 0);
        put_vector(&list, 2, reader_until(&words, ' '));
    }
    AUTO_BUFFER struct buffer data = {0};
    put_vector(&data, 2, buffer_span(&list));
    add_extension(SERVER_NAME, buffer_span(&data));
}

static void put_records(struct buffer *out, struct span message, size_t record_size)
{
    for (struct reader rest = reader_of(message); !reader_done(&rest);) {
        buffer_put(out, BYTES("\x16\x03\x01"));
        put_vector(out, 2, reader_take(&rest, size_min(record_size, rest.rest.length)));
    }
}

static void put_hello(struct buffer *out, size_t record_size)
{
    AUTO_BUFFER struct buffer body = {0};
    buffer_put(&body, BYTES("\x03\x03"));
    buffer_put_zeros(&body, 32);
    buffer_put(&body, BYTES("\x00\x00\x02\x13\x01\x01\x00"));
    if (extensions.length > 0)
        put_vector(&body, 2, buffer_span(&extensions));
    buffer_release(&extensions);
    AUTO_BUFFER struct buffer message = {0};
    buffer_put_u8(&message, 1);
    put_vector(&message, 3, buffer_span(&body));
    put_records(out, buffer_span(&message), record_size);
}

/* Shows `held` as the relay does, and says whether all of it was cleared. */
static bool passes(void)
{
    buffer_drop_front(&held, tls_watch_client(&watch, buffer_span(&held)));
    return held.length == 0;
}

static bool hello_passes(const char *name)
{
    if (name)
        add_names(span_of_string(name));
    put_hello(&held, MAX_RECORD);
    return passes();
}

static void assert_hello_fails(const char *name, const char *fault)
{
    assert_false(hello_passes(name));
    assert_string_equal(watch.fault ? watch.fault : "(none)", fault);
}

static void server_says_hello(const char *random)
{
    uint8_t message[38] = {2, 0, 0, 70, 3, 3};
    assert_true(text_from_hex(span_of_string(random), &message[6], 32));
    AUTO_BUFFER struct buffer record = {0};
    put_records(&record, span_of(message, sizeof message), MAX_RECORD);
    for (size_t i = 0; i < record.length; i++) {
        assert_true(tls_watch_wants_server(&watch));
        tls_watch_server(&watch, span_of(&record.data[i], 1));
    }
}

static void only_the_host_that_was_judged_may_be_named(void **state)
{
    (void)state;
    begin(HOST ":443");
    assert_true(hello_passes("MOCK.Test."));
    const char *const others[] = {"other.test", "a." HOST, HOST ".a", "mock.tes", HOST "..", "."};
    for (size_t i = 0; i < COUNT_OF(others); i++) {
        begin(HOST ":443");
        assert_hello_fails(others[i], "other_name");
    }
    begin(HOST ":443");
    add_names(BYTES(HOST "\0.other.test"));
    assert_hello_fails(NULL, "other_name");
}

static void a_name_must_be_given_but_an_address_has_none(void **state)
{
    (void)state;
    begin(HOST ":443");
    assert_hello_fails(NULL, "no_name");
    begin("127.0.0.1:443");
    assert_true(hello_passes(NULL));
    begin("127.0.0.1:443");
    assert_true(hello_passes("127.0.0.1"));
    begin("127.0.0.1:443");
    assert_hello_fails(HOST, "other_name");
}

static void a_second_name_is_refused_in_one_extension_or_two(void **state)
{
    (void)state;
    begin(HOST ":443");
    assert_hello_fails(HOST " other.test", "several_names");
    begin(HOST ":443");
    add_names(BYTES(HOST));
    assert_hello_fails("other.test", "several_names");
}

static void a_hello_is_held_until_its_last_byte_however_it_is_split(void **state)
{
    (void)state;
    const size_t record_sizes[] = {1, 3, 50, MAX_RECORD};
    for (size_t i = 0; i < COUNT_OF(record_sizes); i++) {
        begin(HOST ":443");
        add_names(BYTES(HOST));
        put_hello(&held, record_sizes[i]);
        for (size_t length = 1; length < held.length; length++)
            assert_int_equal(tls_watch_client(&watch, span_of(held.data, length)), 0);
        assert_null(watch.fault);
        assert_true(passes());
    }
}

static void a_hello_is_bounded(void **state)
{
    (void)state;
    static const uint8_t zeros[TLS_MAX_HELLO];
    begin(HOST ":443");
    add_extension(PADDING, span_of(zeros, 2 * (size_t)MAX_RECORD));
    assert_true(hello_passes(HOST));

    begin(HOST ":443");
    put_records(&held, BYTES("\x01\xff\xff\xff"), MAX_RECORD);
    put_records(&held, span_of(zeros, sizeof zeros), MAX_RECORD);
    assert_false(passes());
    assert_string_equal(watch.fault, "malformed_hello");
}

static void no_other_record_or_version_hides_a_hello(void **state)
{
    (void)state;
    const struct span before[] = {BYTES("\x15\x03\x01\x00\x02\x01\x5a"),
                                  BYTES("\x14\x03\x03\x00\x01\x01"), BYTES("\x16\x03\x01\x00\x00")};
    for (size_t i = 0; i < COUNT_OF(before); i++) {
        begin(HOST ":443");
        buffer_put(&held, before[i]);
        assert_hello_fails("other.test", "malformed_hello");
    }
    for (unsigned major = 0; major <= UINT8_MAX; major++) {
        begin(HOST ":443");
        add_names(BYTES("other.test"));
        put_hello(&held, MAX_RECORD);
        held.data[1] = (uint8_t)major;
        assert_false(passes());
        assert_string_equal(watch.fault, "other_name");
    }
}

static void other_protocols_pass_at_once(void **state)
{
    (void)state;
    const struct span starts[] = {BYTES("G"), BYTES("\0"), BYTES("\x80"), BYTES("\x16texts"),
                                  BYTES("\x16\x01\x00\x00\x01\x00")};
    for (size_t i = 0; i < COUNT_OF(starts); i++) {
        begin(HOST ":443");
        assert_int_equal(tls_watch_client(&watch, starts[i]), starts[i].length);
        assert_true(watch.is_done && !watch.is_tls);
    }
}

static void the_hello_after_a_retry_is_checked_even_behind_early_data(void **state)
{
    (void)state;
    for (int is_same = 0; is_same <= 1; is_same++) {
        begin(HOST ":443");
        assert_true(hello_passes(HOST));
        server_says_hello(RETRY_MARK);
        buffer_put(&held, BYTES("\x14\x03\x03\x00\x01\x01\x17\x03\x03\x00\x02hi"));
        assert_true(passes());
        assert_int_equal(hello_passes(is_same ? HOST : "other.test"), is_same);
        assert_int_equal(watch.is_done, is_same);
    }
}

static void a_second_hello_that_does_not_wait_for_the_server_is_checked(void **state)
{
    (void)state;
    begin(HOST ":443");
    add_names(BYTES(HOST));
    put_hello(&held, MAX_RECORD);
    assert_hello_fails("other.test", "other_name");
}

static void the_watch_ends_when_the_server_accepts_even_after_a_warning(void **state)
{
    (void)state;
    begin(HOST ":443");
    assert_true(hello_passes(HOST));
    tls_watch_server(&watch, BYTES("\x15\x03\x03\x00\x02\x01\x70"));
    server_says_hello(OTHER_RANDOM);
    put_records(&held, BYTES("\x01 is how an encrypted message may begin"), MAX_RECORD);
    assert_true(passes());
}

static void an_encrypted_hello_is_noted_and_judged_by_its_outer_name(void **state)
{
    (void)state;
    begin(HOST ":443");
    add_extension(ENCRYPTED_HELLO, BYTES("opaque"));
    assert_true(hello_passes(HOST));
    assert_true(watch.has_encrypted_hello);
    begin(HOST ":443");
    add_extension(ENCRYPTED_HELLO, BYTES("opaque"));
    assert_hello_fails("front.test", "other_name");
}

static void no_damage_gets_a_hello_for_another_host_cleared_as_tls(void **state)
{
    (void)state;
    uint64_t seed = 1;
    for (int round = 0; round < 20000; round++) {
        begin(HOST ":443");
        add_names(BYTES("other.example"));
        put_hello(&held, 1 + harness_random(&seed) % 100);
        for (int i = 0; i < 3; i++)
            held.data[2 + harness_random(&seed) % (held.length - 2)] ^=
                1 << harness_random(&seed) % 8;
        assert_int_equal(tls_watch_client(&watch, buffer_span(&held)), 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_the_host_that_was_judged_may_be_named),
        cmocka_unit_test(a_name_must_be_given_but_an_address_has_none),
        cmocka_unit_test(a_second_name_is_refused_in_one_extension_or_two),
        cmocka_unit_test(a_hello_is_held_until_its_last_byte_however_it_is_split),
        cmocka_unit_test(a_hello_is_bounded),
        cmocka_unit_test(no_other_record_or_version_hides_a_hello),
        cmocka_unit_test(other_protocols_pass_at_once),
        cmocka_unit_test(the_hello_after_a_retry_is_checked_even_behind_early_data),
        cmocka_unit_test(a_second_hello_that_does_not_wait_for_the_server_is_checked),
        cmocka_unit_test(the_watch_ends_when_the_server_accepts_even_after_a_warning),
        cmocka_unit_test(an_encrypted_hello_is_noted_and_judged_by_its_outer_name),
        cmocka_unit_test(no_damage_gets_a_hello_for_another_host_cleared_as_tls),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
