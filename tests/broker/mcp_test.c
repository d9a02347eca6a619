/* The parts of the mcp service that need no server: its two parsers, and the bound on starts. */
#include "broker/mcp/event_stream.h"
#include "broker/mcp/message.h"
#include "broker/mcp/server.h"
#include "support/clock.h"
#include "support/json_equal.h"
#include "tests/harness.h"

static enum rpc_kind kind_of(const char *members)
{
    AUTO_RPC_MESSAGE struct rpc_message message = {0};
    struct error error;
    const char *text = harness_path("{\"jsonrpc\":\"2.0\",%s}", members);
    assert_ok(rpc_parse(span_of_string(text), &message, &error), &error);
    return message.kind;
}

static void a_message_is_of_exactly_one_kind(void **state)
{
    (void)state;
    assert_int_equal(kind_of("\"id\":\"a\",\"method\":\"m\""), RPC_REQUEST);
    assert_int_equal(kind_of("\"method\":\"m\",\"params\":{}"), RPC_NOTIFICATION);
    assert_int_equal(kind_of("\"id\":1,\"error\":{}"), RPC_RESPONSE);
    const char *const invalid[] = {
        "\"id\":1",
        "\"id\":1,\"result\":{},\"error\":{}",
        "\"id\":1,\"result\":7",
        "\"id\":1,\"method\":\"m\",\"result\":{}",
        "\"id\":1,\"method\":7",
        "\"id\":{},\"method\":\"m\"",
        "\"id\":1,\"method\":\"m\",\"params\":[]",
        harness_path("\"id\":\"%0*d\",\"method\":\"m\"", RPC_MAX_ID + 1, 0),
    };
    for (size_t i = 0; i < COUNT_OF(invalid); i++)
        assert_int_equal(kind_of(invalid[i]), RPC_INVALID);
}

static void values_are_counted_but_not_within_strings(void **state)
{
    (void)state;
    AUTO_BUFFER struct buffer text = {0};
    buffer_put_string(&text, "\"\\\"");
    for (int i = 0; i < RPC_MAX_VALUES; i++)
        buffer_put_string(&text, ",0");
    buffer_put_string(&text, "\"");
    AUTO_RPC_MESSAGE struct rpc_message message = {0};
    struct error error;
    assert_ok(rpc_parse(buffer_span(&text), &message, &error), &error);

    buffer_patch(&text, 0, span_of_string("[10"));
    buffer_patch(&text, text.length - 1, span_of_string("]"));
    assert_false(rpc_parse(buffer_span(&text), &(struct rpc_message){0}, &error));
    assert_contains(error.text, "values");
}

static void what_is_printed_reads_back_the_same(void **state)
{
    (void)state;
    static const char *const pieces[] = {
        "\"",    "\"",  "\\",   "\\\\", "\\u0000", "\\ud83d", "\\ude00", "\\u00", "\\n", ",",
        "-1.50", "e-7", "true", "[",    "]",       "{\"a\":", "}",       "7",     "\r",
    };
    uint64_t seed = 7;
    unsigned mended = 0;
    for (int round = 0; round < 50000; round++) {
        AUTO_BUFFER struct buffer text = {0};
        for (uint64_t count = harness_random(&seed) % 7; count > 0; count--)
            buffer_put_string(&text, pieces[harness_random(&seed) % COUNT_OF(pieces)]);
        AUTO_RPC_MESSAGE struct rpc_message first = {0};
        AUTO_RPC_MESSAGE struct rpc_message second = {0};
        struct error error;
        if (!rpc_parse(buffer_span(&text), &first, &error))
            continue;
        mended += first.mended;
        buffer_truncate(&text, 0);
        json_put_compact(&text, first.json);
        assert_null(strpbrk(buffer_string(&text), "\r\n"));
        assert_ok(rpc_parse(buffer_span(&text), &second, &error), &error);
        assert_true(!second.mended && json_equal(first.json, second.json));
    }
    assert_true(mended > 0);
}

static void events_are_the_same_however_the_stream_is_cut(void **state)
{
    (void)state;
    struct span text = span_of_string("\xef\xbb\xbf"
                                      "data: one\r\n\r\n: a comment\nid: 1\ndata:\n\n"
                                      "event: other\ndata: no\n\n"
                                      "event: message\rdata:two\r\ndata:  lines\r\r"
                                      "data: unfinished\n");
    for (size_t size = 1; size <= text.length; size++) {
        AUTO(event_stream_release) struct event_stream stream = {0};
        AUTO_BUFFER struct buffer heard = {0};
        for (struct reader all = reader_of(text); !reader_done(&all);) {
            struct reader chunk = reader_of(reader_take(&all, size_min(size, all.rest.length)));
            for (struct span data; event_stream_next(&stream, &chunk, &data);) {
                buffer_put(&heard, data);
                buffer_put_u8(&heard, '|');
            }
        }
        assert_string_equal(buffer_string(&heard), "one|two\n lines|");
    }
}

static void a_server_is_started_only_so_often(void **state)
{
    (void)state;
    struct mcp_server server = {0};
    struct error error;
    for (int i = 0; i < SERVER_MAX_STARTS; i++) {
        assert_ok(server_has_room(&server, &error), &error);
        server_enter(&server);
        server_leave(&server);
    }
    assert_false(server_has_room(&server, &error));
    server.minute_end = clock_monotonic();
    server_enter(&server);
    assert_ok(server_has_room(&server, &error), &error);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_message_is_of_exactly_one_kind),
        cmocka_unit_test(values_are_counted_but_not_within_strings),
        cmocka_unit_test(what_is_printed_reads_back_the_same),
        cmocka_unit_test(events_are_the_same_however_the_stream_is_cut),
        cmocka_unit_test(a_server_is_started_only_so_often),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
