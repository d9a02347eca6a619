/* The HTTP service's settings, and its flow: this process is both the guest and the server. */
#include <netinet/in.h>
#include <poll.h>
#include <sys/socket.h>

#include "broker/http/http.h"
#include "broker/http/site.h"
#include "tests/broker/stage.h"

#define GET_MODELS "GET /v1/models HTTP/1.1\r\n\r\n"
#define POST_MESSAGE "POST /v1/messages HTTP/1.1\r\nContent-Length: 2\r\n\r\n{}"
#define ENDLESS_REPLY "HTTP/1.1 200 OK\r\n\r\n"

static cJSON *config;
static int listener = -1;
static int server = -1;

static int tear_down(void **state)
{
    int result = stage_teardown(state);
    json_release(&config);
    fd_release(&listener);
    fd_release(&server);
    return result;
}

/* Single quotes stand for double ones. */
static bool try_config(const char *text, struct error *error)
{
    stage_reset();
    json_release(&config);
    AUTO_FREE char *json = string_copy(text);
    for (char *quote = json; (quote = strchr(quote, '\''));)
        *quote = '"';
    config = json_parse(span_of_string(json), error);
    assert_non_null(config);
    stage.settings.config = config;
    stage.settings.config_path = "config.json";
    assert_ok(grants_add(&stage.grants, "model=m", error), error);
    return stage_try_start(error);
}

static void a_bad_config_gets_its_cause_and_the_next_step(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"{}", "--grant model=m: no such model"},
        {"{'models': []}", "\"models\" must be like"},
        {"{'models': {'m': {'url': 'http://a', 'secretfile': 'k'}}}", "did you mean 'secret_file'"},
        {"{'models': {'m': {'url': 'file:///a'}}}", "config.json: models.m: \"url\" must be like"},
        {"{'models': {'m': {'url': 'http://me:hunter2@a'}}}", "no user or password"},
        {"{'models': {'m': {'url': 'http://a', 'header': 'x-api-key'}}}",
         "needs a \"secret_file\""},
        {"{'models': {'m': {'url': 'http://a', 'secret_file': 'hunter2'}}}", "cannot read"},
        {"{'models': {'m': {'url': 'http://a', 'allow': ['/v1/*']}}}", "write a method"},
        {"{'models': {'m': {'url': 'http://a'}, 'M': {'url': 'http://a'}}}", "RVM_MODEL_M_URL"},
        {"{'models': {'a b': {'url': 'http://a'}}}", "part of a host name"},
        {"{'models': {'m': {'runner': '/bin/false'}}}", "needs a \"manifest\""},
        {"{'models': {'m': {'manifest': 'a', 'network': 'online'}}}", "gets no network"},
        {"{'services': {'s': {'url': 'http://a'}}}", "\"allow\" must list"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct error error;
        assert_false(try_config(cases[i][0], &error));
        assert_contains(error.text, cases[i][1]);
        assert_null(strstr(error.text, "hunter2"));
    }
}

static void a_version_in_the_url_takes_the_place_of_the_clients_own(void **state)
{
    (void)state;
    static const char *const cases[][3] = {
        {"", "/v1/messages", "/v1/messages?q"},
        {"/v1/", "/v1/messages", "/v1/messages?q"},
        {"/v1", "/messages", "/v1/messages?q"},
        {"/anthropic", "/v1/messages", "/anthropic/v1/messages?q"},
        {"/v1beta/openai?key=1", "/v1/messages", "/v1beta/openai/messages?key=1&q"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct error error;
        AUTO_FREE char *text =
            string_format("{'models': {'m': {'url': 'http://a%s'}}}", cases[i][0]);
        assert_ok(try_config(text, &error), &error);
        const struct site *site = &stage.services.http->sites[0];
        AUTO_BUFFER struct buffer path = {0};
        assert_ok(site_put_path(site, span_of_string(cases[i][1]), &path, &error), &error);
        assert_string_equal(buffer_string(&path), "/v1/messages");
        AUTO_FREE char *target = site_target(site, buffer_string(&path), span_of_string("q"));
        assert_string_equal(target, cases[i][2]);
    }
}

static void an_allow_rule_gets_the_version_that_its_request_gets(void **state)
{
    (void)state;
    static const struct {
        const char *rule;
        const char *request;
        bool is_allowed;
    } cases[] = {
        {"/rerank", "/rerank", true}, {"/v1/rerank", "/rerank", true},
        {"/v1*", "/rerank", true},    {"/v1beta/a", "/v1beta/a", true},
        {"/v1b*", "/v1beta/a", true}, {"/v1", "/v1", true},
        {"/v1beta/a", "/a", false},   {"/v1beta/a", "/v1/a", false},
        {"/v1b*", "/batches", false}, {"/v1", "/", false},
        {"/v1", "/v1/rerank", false},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct error error;
        AUTO_FREE char *text = string_format(
            "{'models': {'m': {'url': 'http://a/api/v2', 'allow': ['GET %s']}}}", cases[i].rule);
        assert_ok(try_config(text, &error), &error);
        const struct site *site = &stage.services.http->sites[0];
        AUTO_BUFFER struct buffer path = {0};
        assert_ok(site_put_path(site, span_of_string(cases[i].request), &path, &error), &error);
        assert_int_equal(allow_list_has(&site->allow, "GET", buffer_string(&path)),
                         cases[i].is_allowed);
    }
}

static bool is_ready(int fd, short events, int milliseconds)
{
    return poll(&(struct pollfd){.fd = fd, .events = events}, 1, milliseconds) > 0;
}

static void await(int fd, short events)
{
    while (!is_ready(fd, events, 0)) {
        stage_settle();
        is_ready(fd, events, 1);
    }
}

/* Not stage_receive, which expects the broker never to wait for another process. */
static void receive_all(int guest, struct buffer *out)
{
    for (ssize_t count = 1; count > 0;) {
        await(guest, POLLIN);
        count = recv(guest, buffer_reserve(out, MIB), MIB, 0);
        buffer_commit(out, count > 0 ? (size_t)count : 0);
    }
}

static int connect_guest(void)
{
    int guest = stage_connect();
    assert_int_equal(stage_request(guest, CHANNEL_HTTP, "m" SITE_MODEL_DOMAIN), 0);
    return guest;
}

static void start_with_listener(void)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    assert_int_equal(bind(listener, (void *)&address, sizeof address), 0);
    assert_int_equal(listen(listener, SOMAXCONN), 0);
    assert_int_equal(getsockname(listener, (void *)&address, &(socklen_t){sizeof address}), 0);
    AUTO_FREE char *text =
        string_format("{'models': {'m': {'url': 'http://127.0.0.1:%u'}}}", ntohs(address.sin_port));
    struct error error;
    assert_ok(try_config(text, &error), &error);
}

static void server_says(const char *text)
{
    assert_int_equal(send(server, text, strlen(text), MSG_NOSIGNAL), strlen(text));
}

static void accept_server(void)
{
    fd_release(&server);
    await(listener, POLLIN);
    server = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
}

/* Returns the guest's socket, once the head of a reply has reached it. */
static int begin_reply(void)
{
    start_with_listener();
    int guest = connect_guest();
    stage_send(guest, span_of_string(GET_MODELS));
    accept_server();
    assert_allowed("model.invoke", "m");
    await(server, POLLIN);
    server_says(ENDLESS_REPLY);
    await(guest, POLLIN);
    return guest;
}

static void a_guest_that_does_not_read_makes_the_server_wait(void **state)
{
    (void)state;
    static const uint8_t block[64 * KIB];
    int guest = begin_reply();
    size_t sent = 0;
    for (int idle = 0; idle < 100; idle++) {
        stage_settle();
        ssize_t count =
            is_ready(server, POLLOUT, 1) ? send(server, block, sizeof block, MSG_DONTWAIT) : 0;
        if (count > 0) {
            sent += (size_t)count;
            idle = 0;
        }
        assert_true(sent < 128 * MIB);
    }
    shutdown(server, SHUT_WR);
    AUTO_BUFFER struct buffer got = {0};
    shutdown(guest, SHUT_WR);
    receive_all(guest, &got);
    assert_true(got.length > sent);
    assert_number(last_receipt(), "bytes_received", sent);
}

static void revoking_the_grant_cuts_a_reply_that_is_under_way(void **state)
{
    (void)state;
    int guest = begin_reply();
    stage.gate.capabilities[0].revoked = true;
    server_says("too late");
    AUTO_BUFFER struct buffer got = {0};
    receive_all(guest, &got);
    assert_null(strstr(buffer_string(&got), "too late"));
    assert_member(receipt_from_end(1), "reason", "revoked");
    assert_member(last_receipt(), "error", "revoked");
    await(server, POLLRDHUP);
}

static void a_guest_that_hangs_up_ends_the_servers_connection(void **state)
{
    (void)state;
    stage_hang_up(begin_reply());
    await(server, POLLRDHUP);
    assert_member(last_receipt(), "error", "abandoned");
}

static void the_bodies_that_a_guest_leaves_unfinished_are_bounded(void **state)
{
    (void)state;
    start_with_listener();
    AUTO_BUFFER struct buffer most = {0};
    buffer_put_format(&most, "POST /v1/messages HTTP/1.1\r\nContent-Length: %zu\r\n\r\n", 32 * MIB);
    buffer_put_zeros(&most, 32 * MIB - 1);
    for (int i = 0; i < 4; i++)
        stage_send(connect_guest(), buffer_span(&most));
    stage_settle();
    int guest = connect_guest();
    stage_send(guest, span_of(most.data, KIB));
    AUTO_BUFFER struct buffer got = {0};
    receive_all(guest, &got);
    assert_contains(buffer_string(&got), "HTTP/1.1 503");
}

static void assert_server_hears(const char *start)
{
    char request[KIB] = "";
    await(server, POLLIN);
    assert_true(recv(server, request, sizeof request - 1, 0) > 0);
    assert_true(span_starts_with(span_of_string(request), start));
}

static void assert_guest_hears(int guest, const char *start)
{
    char reply[KIB] = "";
    await(guest, POLLIN);
    assert_true(recv(guest, reply, sizeof reply - 1, 0) > 0);
    assert_true(span_starts_with(span_of_string(reply), start));
}

/* Leaves rvm-http with an idle connection to the server. */
static void keep_connection(void)
{
    start_with_listener();
    int guest = connect_guest();
    stage_send(guest, span_of_string("GET /v1/models HTTP/1.0\r\n\r\n"));
    accept_server();
    assert_server_hears("GET /v1/models ");
    server_says("HTTP/1.1 204 No Content\r\n\r\n");
    AUTO_BUFFER struct buffer got = {0};
    receive_all(guest, &got);
    assert_contains(buffer_string(&got), "HTTP/1.1 204");
}

static void a_request_is_not_sent_again_when_a_kept_connection_dies_under_it(void **state)
{
    (void)state;
    keep_connection();
    int guest = connect_guest();
    stage_send(guest, span_of_string(POST_MESSAGE));
    assert_server_hears("POST /v1/messages ");
    accept_server();
    await(server, POLLIN);
    assert_true(recv(server, &(char){0}, 1, 0) <= 0);
    assert_guest_hears(guest, "HTTP/1.1 502");
    assert_member(last_receipt(), "error", "broken_reply");
}

static void a_reply_with_too_many_headers_is_refused(void **state)
{
    (void)state;
    start_with_listener();
    int guest = connect_guest();
    stage_send(guest, span_of_string(POST_MESSAGE));
    accept_server();
    AUTO_BUFFER struct buffer reply = {0};
    buffer_put(&reply, span_of_string("HTTP/1.1 204 No Content\r\n"));
    for (int i = 0; i < 513; i++)
        buffer_put(&reply, span_of_string("a: b\r\n"));
    buffer_put(&reply, span_of_string("\r\n"));
    server_says(buffer_string(&reply));
    assert_guest_hears(guest, "HTTP/1.1 502");
}

/* The bytes stand for TLS's close_notify too, which hides the end of the stream in the same way. */
static void a_connection_that_the_server_has_taken_leave_of_is_not_used(void **state)
{
    (void)state;
    keep_connection();
    server_says("HTTP/1.1 408 Request Timeout\r\n\r\n");
    int guest = connect_guest();
    stage_send(guest, span_of_string(POST_MESSAGE));
    await(server, POLLIN);
    assert_true(recv(server, &(char){0}, 1, 0) <= 0);
    accept_server();
    assert_server_hears("POST /v1/messages ");
    server_says(ENDLESS_REPLY);
    assert_guest_hears(guest, "HTTP/1.1 200");
}

static void a_target_may_be_a_whole_url_if_it_names_the_host_that_was_dialled(void **state)
{
    (void)state;
    start_with_listener();
    static const char *const others[] = {"other.test", "m" SITE_MODEL_DOMAIN ".test",
                                         "m" SITE_MODEL_DOMAIN ":8080"};
    for (size_t i = 0; i < COUNT_OF(others); i++) {
        int guest = connect_guest();
        stage_send(guest, span_of_string(
                              harness_path("GET http://%s/v1/models HTTP/1.1\r\n\r\n", others[i])));
        assert_guest_hears(guest, "HTTP/1.1 403");
        assert_member(last_receipt(), "reason", "malformed_resource");
    }
    stage_send(connect_guest(),
               span_of_string("GET HTTP://M" SITE_MODEL_DOMAIN ":80/v1/models?a HTTP/1.1\r\n\r\n"));
    stage_settle();
    assert_allowed("model.invoke", "m");
    accept_server();
    assert_server_hears("GET /v1/models?a HTTP/1.1\r\n");
}

static void an_encoded_body_is_refused_whichever_line_says_so(void **state)
{
    (void)state;
    start_with_listener();
    static const char *const before[] = {"", "Content-Encoding:\r\n", "content_encoding: \r\n"};
    for (size_t i = 0; i < COUNT_OF(before); i++) {
        AUTO_FREE char *request = string_format("POST /v1/messages HTTP/1.1\r\n%s"
                                                "Content-Encoding: deflate\r\n"
                                                "Content-Length: 2\r\n\r\n{}",
                                                before[i]);
        int guest = connect_guest();
        stage_send(guest, span_of_string(request));
        stage_settle();
        assert_member(last_receipt(), "reason", "malformed_resource");
        assert_guest_hears(guest, "HTTP/1.1 403");
    }
}

#define served(test) cmocka_unit_test_setup_teardown(test, stage_setup, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        served(a_bad_config_gets_its_cause_and_the_next_step),
        served(a_version_in_the_url_takes_the_place_of_the_clients_own),
        served(an_allow_rule_gets_the_version_that_its_request_gets),
        served(an_encoded_body_is_refused_whichever_line_says_so),
        served(a_guest_that_does_not_read_makes_the_server_wait),
        served(revoking_the_grant_cuts_a_reply_that_is_under_way),
        served(a_guest_that_hangs_up_ends_the_servers_connection),
        served(the_bodies_that_a_guest_leaves_unfinished_are_bounded),
        served(a_request_is_not_sent_again_when_a_kept_connection_dies_under_it),
        served(a_reply_with_too_many_headers_is_refused),
        served(a_connection_that_the_server_has_taken_leave_of_is_not_used),
        served(a_target_may_be_a_whole_url_if_it_names_the_host_that_was_dialled),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
