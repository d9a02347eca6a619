/* --resolve and --upstream-proxy, as text. Nothing is resolved or dialled. */
#include "broker/network/answers.h"
#include "broker/network/proxy.h"
#include "tests/harness.h"

static void assert_answer(const struct answers *answers, const char *text, const char *expected)
{
    struct endpoint endpoint;
    struct error error;
    assert_ok(endpoint_parse(span_of_string(text), &endpoint, &error), &error);
    const struct addresses *found = answers_find(answers, &endpoint);
    AUTO_BUFFER struct buffer list = {0};
    for (size_t i = 0; found && i < found->count; i++)
        buffer_put_format(&list, "%s%s", i ? " " : "", ip_to_text(&found->items[i]).text);
    assert_string_equal(buffer_string(&list), expected);
}

static void the_narrowest_answer_counts_and_of_equals_the_last(void **state)
{
    (void)state;
    const char *const texts[] = {"a.test:443:[::1],127.0.0.2", "A.test.=127.0.0.9",
                                 "*:80:127.0.0.5", "*.test=::4", "a.test=127.0.0.3"};
    AUTO(answers_release) struct answers answers = {0};
    struct error error;
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        assert_ok(answers_add(&answers, texts[i], &error), &error);
    assert_answer(&answers, "a.test:443", "::1 127.0.0.2");
    assert_answer(&answers, "a.test:80", "127.0.0.3");
    assert_answer(&answers, "b.test:80", "::4");
    assert_answer(&answers, "b.example:80", "127.0.0.5");
    assert_answer(&answers, "b.example:81", "");
}

static void a_bad_answer_is_explained(void **state)
{
    (void)state;
    const char *const cases[][2] = {
        {"", "NAME=ADDRESS"},
        {"a.test", "NAME=ADDRESS"},
        {"a.test=", "NAME=ADDRESS"},
        {"a.test:127.0.0.1", "NAME=ADDRESS"},
        {"a.test:0:127.0.0.1", "port"},
        {"a.test=b.test", "not an address"},
        {"a.test=127.0.0.1:80", "not an address"},
        {"a.test=[::1]:80", "not an address"},
        {"a.test=[::1", "not an address"},
        {"a.test=::1,::2,::3,::4,::5,::6,::7,::8,::9", "at most 8"},
        {"127.0.0.1=127.0.0.2", "give a name"},
        {"m.rvm.internal=127.0.0.1", "rvm's own"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct answers answers = {0};
        struct error error;
        assert_false(answers_add(&answers, cases[i][0], &error));
        assert_contains(error.text, cases[i][1]);
    }
}

static void a_proxy_is_named_without_its_credentials(void **state)
{
    (void)state;
    const char *const cases[][3] = {
        {"http://Proxy.test", "proxy.test:80", "(none)"},
        {"HTTP://[::1]/", "[::1]:80", "(none)"},
        {"http://token@[::1]:3128", "[::1]:3128", "dG9rZW46"},
        {"http://u:p@s/s%0a@proxy.test:8080/", "proxy.test:8080", "dTpwQHMvcwo="},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO(proxy_release) struct proxy proxy = {0};
        struct error error;
        assert_ok(proxy_parse(&proxy, cases[i][0], &error), &error);
        assert_string_equal(proxy.name, cases[i][1]);
        assert_string_equal(proxy.credentials ? proxy.credentials : "(none)", cases[i][2]);
    }
}

static void a_bad_proxy_url_is_never_quoted(void **state)
{
    (void)state;
    const char *const urls[] = {"https://u:hunter2@p.test", "u:hunter2@p.test",
                                "http://u:hunter2",         "http://u:hunter2%@p.test",
                                "http://u:hunter2@",        "http://u:hunter2@p.test/a.pac"};
    for (size_t i = 0; i < COUNT_OF(urls); i++) {
        AUTO(proxy_release) struct proxy proxy = {0};
        struct error error;
        assert_false(proxy_parse(&proxy, urls[i], &error));
        assert_null(strstr(error.text, "hunter2"));
    }
}

static void a_reply_ends_with_its_final_head_whatever_it_says_of_a_body(void **state)
{
    (void)state;
    const char *const heads[] = {
        "HTTP/1.0 200 OK\n\n",
        "HTTP/1.1 200 OK\r\nContent-Length: 3\r\n\r\n",
        "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n",
        "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\nContent-Length: 0\r\n\r\n",
        "HTTP/1.1 200 OK\r\nContent-Length: -1\r\n\r\n",
        "HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 200\r\nConnection: close\r\n\r\n",
    };
    for (size_t i = 0; i < COUNT_OF(heads); i++) {
        for (size_t length = 0; length < strlen(heads[i]); length++)
            assert_int_equal(proxy_read_reply(span_of(heads[i], length)).form, PROXY_REPLY_PARTIAL);
        struct proxy_reply reply =
            proxy_read_reply(span_of_string(harness_path("%sSSH", heads[i])));
        assert_int_equal(reply.form, PROXY_REPLY_WHOLE);
        assert_int_equal(reply.status, 200);
        assert_int_equal(reply.length, strlen(heads[i]));
    }
}

static void a_reply_that_is_not_http_or_never_ends_is_malformed(void **state)
{
    (void)state;
    assert_int_equal(proxy_read_reply(span_of_string("SSH-2.0")).form, PROXY_REPLY_MALFORMED);
    const char *endless = harness_path("HTTP/1.1 200 OK\r\nA: %0*d", (int)PROXY_MAX_REPLY, 0);
    assert_int_equal(proxy_read_reply(span_of(endless, PROXY_MAX_REPLY)).form,
                     PROXY_REPLY_MALFORMED);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_narrowest_answer_counts_and_of_equals_the_last),
        cmocka_unit_test(a_bad_answer_is_explained),
        cmocka_unit_test(a_proxy_is_named_without_its_credentials),
        cmocka_unit_test(a_bad_proxy_url_is_never_quoted),
        cmocka_unit_test(a_reply_ends_with_its_final_head_whatever_it_says_of_a_body),
        cmocka_unit_test(a_reply_that_is_not_http_or_never_ends_is_malformed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
