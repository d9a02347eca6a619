/* The parts of the HTTP service that only read bytes. */
#include <stdlib.h>

#include "broker/http/allow.h"
#include "broker/http/headers.h"
#include "broker/http/message.h"
#include "broker/http/question.h"
#include "broker/http/redactor.h"
#include "broker/http/secret.h"
#include "broker/http/usage.h"
#include "support/file.h"
#include "tests/harness.h"

#define BYTES(literal) span_of(literal, sizeof(literal) - 1)

static bool try_secret(struct secret *secret, const char *header, struct span saved,
                       struct error *error)
{
    const char *path = harness_path("%s/secret", harness_scratch());
    assert_ok(file_publish(path, saved, 0600, FILE_KEEP_EXISTING, error), error);
    return secret_check_header(header, error) && secret_read(secret, header, path, error);
}

static void assert_line(const char *header, struct span saved, const char *line)
{
    struct error error;
    AUTO_SECRET struct secret secret = {0};
    assert_ok(try_secret(&secret, header, saved, &error), &error);
    AUTO_FREE char *made = span_to_string(secret.line);
    assert_string_equal(made, line);
    assert_true(span_is(secret.token, "key"));
}

static void headers_and_secret_files_are_taken_as_people_write_them(void **state)
{
    (void)state;
    assert_line("x-api-key", BYTES("key\n"), "x-api-key: key");
    assert_line("Authorization", BYTES("\xef\xbb\xbfkey\r\n"), "Authorization: Bearer key");
    assert_line("Authorization: Bearer ", BYTES("\xff\xfek\000e\000y\000\n\000"),
                "Authorization: Bearer key");
    assert_line("Authorization: Bearer", BYTES("Bearer key"), "Authorization: Bearer key");
    assert_line("authorization", BYTES("Basic key"), "authorization: Basic key");
    assert_line("Authorization:", BYTES("key"), "Authorization: key");
}

static void a_bad_secret_is_refused_without_being_quoted(void **state)
{
    (void)state;
    static const char *const cases[][3] = {
        {"x-api-key", " \n", "is empty"},
        {"x-api-key", "hunter2\r\nHost: other", "not one line"},
        {"x-api-key", "hunter2 and more", "has spaces"},
        {"x-api-key", "key=hunter2; v=1", "has spaces"},
        {"Authorization: Bearer hunter2", "key", "without the secret"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct error error;
        AUTO_SECRET struct secret secret = {0};
        assert_false(try_secret(&secret, cases[i][0], span_of_string(cases[i][1]), &error));
        assert_contains(error.text, cases[i][2]);
        assert_null(strstr(error.text, "hunter2"));
    }
}

static void redact_plainly(struct span text, const char *token, struct buffer *out)
{
    for (struct reader reader = reader_of(text); reader.rest.length > 0;) {
        if (reader_accept(&reader, token))
            buffer_put_string(out, SECRET_STAND_IN);
        else
            buffer_put_u8(out, reader_u8(&reader));
    }
}

static void redaction_is_the_same_however_the_stream_is_cut(void **state)
{
    (void)state;
    struct error error;
    AUTO_SECRET struct secret secret = {0};
    assert_ok(try_secret(&secret, "x", BYTES("aabaaa"), &error), &error);
    uint64_t seed = 1;
    for (int round = 0; round < 2000; round++) {
        char text[48];
        for (size_t i = 0; i < sizeof text; i++)
            text[i] = "aaaabb\n"[harness_random(&seed) % 7];
        struct redactor redactor = {.secret = &secret};
        AUTO_BUFFER struct buffer got = {0};
        for (struct reader rest = reader_of(span_of(text, sizeof text)); rest.rest.length > 0;) {
            struct span piece =
                reader_take(&rest, size_min(1 + harness_random(&seed) % 5, rest.rest.length));
            redactor_put(&redactor, piece, &got);
            assert_true(piece.data[piece.length - 1] != '\n' || redactor.held.length == 0);
        }
        redactor_finish(&redactor, &got);
        AUTO_BUFFER struct buffer expected = {0};
        redact_plainly(span_of(text, sizeof text), "aabaaa", &expected);
        assert_string_equal(buffer_string(&got), buffer_string(&expected));
    }
}

static void what_is_held_back_does_not_tell_a_right_guess_from_a_wrong_one(void **state)
{
    (void)state;
    struct error error;
    AUTO_SECRET struct secret secret = {0};
    assert_ok(try_secret(&secret, "x", BYTES("sk-1234"), &error), &error);
    static const char *const guesses[] = {"echo: sk-12", "echo: sk-19", "echo: other"};
    for (size_t i = 0; i < COUNT_OF(guesses); i++) {
        AUTO(redactor_release) struct redactor redactor = {.secret = &secret};
        AUTO_BUFFER struct buffer got = {0};
        redactor_put(&redactor, span_of_string(guesses[i]), &got);
        assert_string_equal(buffer_string(&got), "echo: ");
    }
}

/* Single quotes stand for double ones. */
static char *quoted(const char *text)
{
    char *copy = string_copy(text);
    for (char *quote = copy; (quote = strchr(quote, '\''));)
        *quote = '"';
    return copy;
}

static void tokens_are_read_from_each_form_of_reply_or_else_estimated(void **state)
{
    (void)state;
    static const struct {
        const char *reply;
        bool is_whole;
        struct tokens tokens;
    } cases[] = {
        {"{'usage': {'prompt_tokens': 3, 'completion_tokens': 4, 'x': {'y': 1}}}",
         true,
         {3, 4, false}},
        {"{'data': [[0.1]], 'usage': {'prompt_tokens': 8, 'total_tokens': 8}}",
         true,
         {8, 0, false}},
        {"{'usage': {'prompt_tokens': 3, 'completion_tokens': 4, 'total_tokens': 9}}",
         true,
         {3, 6, false}},
        {"event: a\ndata: {'response': {'usage': null}}\n\n: it's\n\n"
         "data: {'response': {'usage': {'input_tokens': 5, 'output_tokens': 6}}}\n\n",
         true,
         {5, 6, false}},
        {"data: {'message': {'usage': {'input_tokens': 5, 'cache_creation_input_tokens': 2}}}\n\n"
         "data: {'usage': {'output_tokens': 9}}\n\n",
         true,
         {7, 9, false}},
        {"data: {'message': {'usage': {'input_tokens': 5, 'output_tokens': 1}}}\n\n",
         false,
         {5, 100, true}},
        {"data: {'delta': {'content': 'a'}}\n\ndata: {'delta': {'content': '12345'}}\n\n",
         true,
         {10, 3, true}},
        {"{'text': '\\'usage\\': {}', 'content': [{'input': {'usage': {'total_tokens': 1}}}]}",
         true,
         {10, 4, true}},
        {"{'usage': {'total_tokens': 0}}", true, {10, 100, true}},
        {"", false, {10, 100, true}},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_FREE char *reply = quoted(cases[i].reply);
        AUTO(usage_release) struct usage usage = {0};
        for (const char *byte = reply; *byte; byte++)
            usage_scan(&usage, span_of(byte, 1));
        struct tokens tokens = usage_total(&usage, 40, 100, cases[i].is_whole);
        assert_int_equal(tokens.input, cases[i].tokens.input);
        assert_int_equal(tokens.output, cases[i].tokens.output);
        assert_int_equal(tokens.estimated, cases[i].tokens.estimated);
    }
}

static void a_body_has_one_model_or_is_refused(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"{'mod\\u0065l': 'a', 'x': {'model': 'b'}}", "a"},
        {"{'model': 'a', 'text': '\\u0000 \\ud83d \\\\u0000'}", "a"},
        {"{'model': 'a', 'x': {'\\ud83d\\ude00': 1, '\\ud83d\\ude01': 2}}", "a"},
        {"{}", ""},
        {"{'model': 'a', 'mod\\u0065l': 'b'}"},
        {"{'model': 'a', 'MODEL': 'b'}"},
        {"{'model': 'a', 'model\\u0000': 'b'}"},
        {"{'model': 'a', 'models': ['b']}"},
        {"{'model': 'a\\u0000b'}"},
        {"{'model': ['a']}"},
        {"{'model': 'a'} {'model': 'b'}"},
        {"[{'model': 'a'}]"},
        {"model=a"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_FREE char *body = quoted(cases[i][0]);
        struct question question;
        struct error error;
        assert_int_equal(question_read(&question, span_of_string(body), &error), !!cases[i][1]);
        if (cases[i][1])
            assert_string_equal(question.model, cases[i][1]);
    }

    AUTO_BUFFER struct buffer dense = {0};
    buffer_put_string(&dense, "{\"a\":[0");
    while (dense.length < 2 * MIB)
        buffer_put_string(&dense, ",0");
    buffer_put_string(&dense, "]}");
    struct error error;
    assert_false(question_read(&(struct question){0}, buffer_span(&dense), &error));
    assert_contains(error.text, "values");
}

static void a_path_has_one_spelling_or_is_refused(void **state)
{
    (void)state;
    struct error error;
    AUTO_BUFFER struct buffer out = {0};
    assert_ok(allow_normalise_path(BYTES("/%61/.b/c%3a%20/"), &out, &error), &error);
    assert_string_equal(buffer_string(&out), "/a/.b/c%3A%20/");
    static const char *const refused[] = {
        "/a/../b", "/a/.",  "/a/%2e%2E/b", "/a/..%20/b", "/a/..;/b", "/a%2fb",
        "/a%5Cb",  "/a\\b", "/a//b",       "/%252e",     "/a%00",    "/a%4",
        "/a#b",    "/\xc3", "*",           "http://a/",
    };
    for (size_t i = 0; i < COUNT_OF(refused); i++)
        assert_false(allow_normalise_path(span_of_string(refused[i]), &out, &error));
    assert_true(allow_check_query(BYTES("a=../%2f&model=b"), false, &error));
    assert_false(allow_check_query(BYTES("a=1&%4dodel=b"), true, &error));
    assert_false(allow_check_query(BYTES("a=1;_method=DELETE"), false, &error));
}

static void an_allow_list_matches_whole_paths_and_final_stars(void **state)
{
    (void)state;
    struct error error;
    AUTO(allow_list_release) struct allow_list list = {0};
    assert_ok(allow_list_add(&list, "POST /a", &error) && allow_list_add(&list, "* /b/*", &error),
              &error);
    assert_true(allow_list_has(&list, "POST", "/a") && allow_list_has(&list, "PUT", "/b/c/d"));
    assert_false(allow_list_has(&list, "GET", "/a") || allow_list_has(&list, "POST", "/a/") ||
                 allow_list_has(&list, "GET", "/bc") || allow_list_has(&list, "TRACE", "/b/c"));
    static const char *const malformed[] = {"/a", "get /a", "GET", "GET a", "GET /*/a", "GET /a?b"};
    for (size_t i = 0; i < COUNT_OF(malformed); i++)
        assert_false(allow_list_add(&list, malformed[i], &error));
}

/* As a connection does: what is not taken is shown again, with one more byte. */
static void read_slowly(struct message *message, struct span text)
{
    struct reader rest = reader_of(text);
    for (size_t shown = 1; !message->fault && !message->is_whole && shown <= rest.rest.length;) {
        size_t taken = message_read(message, span_of(rest.rest.data, shown));
        reader_take(&rest, taken);
        shown = shown - taken + 1;
    }
}

static void a_request_may_come_a_byte_at_a_time(void **state)
{
    (void)state;
    AUTO_MESSAGE struct message message = {0};
    read_slowly(&message, BYTES("\r\nPUT /a?b HTTP/1.1\r\nTransfer-Encoding: Chunked\r\n\r\n"
                                "2;x=y\r\nab\r\n1\r\nc\r\n0\r\n\r\n"));
    assert_true(message.is_whole && message.keeps_alive && !message.fault);
    assert_string_equal(message.method, "PUT");
    assert_string_equal(buffer_string(&message.target), "/a?b");
    assert_string_equal(buffer_string(&message.body), "abc");
}

static void smuggling_forms_and_oversized_requests_are_faults(void **state)
{
    (void)state;
    static const struct {
        const char *rest;
        enum http_status fault;
    } cases[] = {
        {"1.1\r\nContent-Length: 1\r\nContent-Length: 1\r\n\r\na", 400},
        {"1.1\r\nContent-Length: +1\r\n\r\na", 400},
        {"1.1\r\nContent-Length : 1\r\n\r\na", 400},
        {"1.1\r\nTransfer-Encoding: chunked\r\nContent-Length: 5\r\n\r\n0\r\n\r\n", 400},
        {"1.1\r\nTransfer-Encoding: gzip, chunked\r\n\r\n0\r\n\r\n", 400},
        {"1.1\r\nTransfer-Encoding: chunked\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n", 400},
        {"1.1\r\nTransfer-Encoding: chunked\r\n\r\n0\r\nHost: b\r\n\r\n", 400},
        {"1.1\r\nTransfer-Encoding: chunked\r\n\r\n1\r\nabc0\r\n\r\n", 400},
        {"1.1\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\n\n0\r\n\r\n", 400},
        {"1.1\r\nTransfer-Encoding: chunked\r\n\r\n1;x\nb\r\na\r\n0\r\n\r\n", 400},
        {"1.1\r\nTransfer-Encoding: chunked\r\n\r\n1\rba\r\n0\r\n\r\n", 400},
        {"1.1\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\rx", 400},
        {"1.0\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n", 400},
        {"1.1\r\nA: b\r\n c\r\n\r\n", 400},
        {"1.1\r\nA: b\nC: d\r\n\r\n", 400},
        {"1.1\r\nA: b\rC: d\r\n\r\n", 400},
        {"1.1\r\nHost: a\r\nHost: b\r\n\r\n", 400},
        {"1.1\r\nContent-Length: 33554433\r\n\r\n", 413},
        {"2.0\r\n\r\n", 505},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_FREE char *text = string_format("POST / HTTP/%s", cases[i].rest);
        AUTO_MESSAGE struct message message = {0};
        read_slowly(&message, span_of_string(text));
        assert_int_equal(message.fault, cases[i].fault);
        AUTO_MESSAGE struct message at_once = {0};
        struct reader rest = reader_of(span_of_string(text));
        reader_take(&rest, message_read(&at_once, rest.rest));
        if (!at_once.fault)
            message_read(&at_once, rest.rest);
        assert_int_equal(at_once.fault, cases[i].fault);
    }
    AUTO_MESSAGE struct message misnamed = {0};
    message_read(&misnamed, BYTES("GET / HOAX/1.1\r\n\r\n"));
    assert_int_equal(misnamed.fault, 400);
    AUTO_FREE char *long_head = string_format("GET / HTTP/1.1\r\nA: %040000d\r\n\r\n", 0);
    AUTO_MESSAGE struct message message = {0};
    message_read(&message, span_of_string(long_head));
    assert_int_equal(message.fault, 431);
}

static void every_connection_line_names_headers_that_go_no_further(void **state)
{
    (void)state;
    struct span lines = span_of_string("Connection: a, B\r\nD: e\r\nconnection: c\r\n");
    assert_false(header_may_go_out(span_of_string("b"), lines));
    assert_false(header_may_go_out(span_of_string("C"), lines));
    assert_false(header_may_come_in(span_of_string("c"), lines));
    assert_true(header_may_go_out(span_of_string("e"), lines));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(headers_and_secret_files_are_taken_as_people_write_them),
        cmocka_unit_test(a_bad_secret_is_refused_without_being_quoted),
        cmocka_unit_test(redaction_is_the_same_however_the_stream_is_cut),
        cmocka_unit_test(what_is_held_back_does_not_tell_a_right_guess_from_a_wrong_one),
        cmocka_unit_test(tokens_are_read_from_each_form_of_reply_or_else_estimated),
        cmocka_unit_test(a_body_has_one_model_or_is_refused),
        cmocka_unit_test(a_path_has_one_spelling_or_is_refused),
        cmocka_unit_test(an_allow_list_matches_whole_paths_and_final_stars),
        cmocka_unit_test(a_request_may_come_a_byte_at_a_time),
        cmocka_unit_test(smuggling_forms_and_oversized_requests_are_faults),
        cmocka_unit_test(every_connection_line_names_headers_that_go_no_further),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
