/* Requests, the session and the standard streams. */
#include <errno.h>
#include <fcntl.h>
#include <pty.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "broker/frame.h"
#include "support/display.h"
#include "tests/broker/stage.h"

#define NOTHING ((struct span){0})

static uint32_t receive_frame(int session, struct buffer *body)
{
    buffer_truncate(body, 0);
    assert_true(stage_receive(session, sizeof(struct frame_header), body));
    struct frame_header header;
    memcpy(&header, body->data, sizeof header);
    buffer_truncate(body, 0);
    assert_true(stage_receive(session, header.length, body));
    return header.type;
}

static void assert_frame(int session, uint32_t type, struct span expected)
{
    AUTO_BUFFER struct buffer body = {0};
    assert_int_equal(receive_frame(session, &body), type);
    assert_true(span_equal(buffer_span(&body), expected));
}

static int start_session(void)
{
    stage_start();
    int session = stage_connect();
    assert_int_equal(stage_request(session, CHANNEL_SESSION, ""), 0);
    AUTO_BUFFER struct buffer body = {0};
    while (receive_frame(session, &body) != FRAME_START)
        continue;
    return session;
}

static void send_frame(int session, uint32_t type, struct span body)
{
    AUTO_BUFFER struct buffer frame = {0};
    frame_put(&frame, type, body, NOTHING);
    stage_send(session, buffer_span(&frame));
}

static void send_exit(int session, uint32_t cause, uint32_t value)
{
    struct frame_exit exit = {cause, value};
    send_frame(session, FRAME_EXIT, span_of(&exit, sizeof exit));
}

static void assert_ends(enum broker_end_cause cause)
{
    stage_settle();
    assert_true(stage.ended);
    assert_int_equal(stage.end.cause, cause);
}

static struct buffer noise(size_t length)
{
    struct buffer bytes = {0};
    for (uint64_t seed = 7; bytes.length < length;)
        buffer_put_u64(&bytes, harness_random(&seed));
    return bytes;
}

static void assert_summary(const struct stream_summary *summary, struct span bytes)
{
    struct digest expected = digest_of(bytes);
    assert_int_equal(summary->bytes, bytes.length);
    assert_true(digest_equal(&summary->sha256, &expected));
}

static void the_launch_is_described_in_order_and_an_early_signal_follows_it(void **state)
{
    (void)state;
    struct frame_extent layer = {0, 4096, 8192};
    stage.options.launch = (struct launch_description){
        .arguments = (const char *[]){"cat", ""},
        .argument_count = 2,
        .environment = (const char *[]){"A=b"},
        .environment_count = 1,
        .workdir = "/w",
        .layers = &layer,
        .layer_count = 1,
    };
    stage_grant(stage.work, "/w", "rw");
    stage_start();
    broker_signal(stage.broker, SIGTERM);
    int session = stage_connect();
    assert_int_equal(stage_request(session, CHANNEL_SESSION, ""), 0);

    AUTO_BUFFER struct buffer body = {0};
    assert_int_equal(receive_frame(session, &body), FRAME_CLOCK);
    assert_frame(session, FRAME_ARGUMENT, span_of_string("cat"));
    assert_frame(session, FRAME_ARGUMENT, NOTHING);
    assert_frame(session, FRAME_ENVIRONMENT, span_of_string("A=b"));
    assert_frame(session, FRAME_WORKDIR, span_of_string("/w"));
    assert_frame(session, FRAME_LAYER, span_of(&layer, sizeof layer));
    assert_frame(session, FRAME_FOLDER, span_of("\1\0\0\0/w", 6));
    assert_int_equal(receive_frame(session, &body), FRAME_SEED);
    assert_false(span_is_zero(buffer_span(&body)));
    assert_frame(session, FRAME_START, NOTHING);
    assert_frame(session, FRAME_SIGNAL, span_of(&(uint32_t){SIGTERM}, 4));
    broker_signal(stage.broker, SIGINT);
    assert_frame(session, FRAME_SIGNAL, span_of(&(uint32_t){SIGINT}, 4));
}

static void an_argument_too_long_for_a_frame_refuses_the_launch(void **state)
{
    (void)state;
    const char *argument = harness_path("%*s", FRAME_MAX_BODY + 1, "");
    stage.options.launch = (struct launch_description){.arguments = &argument, .argument_count = 1};
    struct error error;
    assert_false(stage_try_start(&error));
    assert_contains(error.text, "an argument has 131073 bytes");
}

/* The reader stalls, then catches up. Its end of `writer` is `reader`. */
static void check_stalled_reader(int reader, int writer)
{
    stage.options.stdout_fd = writer;
    int session = start_session();
    AUTO_BUFFER struct buffer sent = noise(FRAME_MAX_BODY);
    send_frame(session, FRAME_STDOUT, buffer_span(&sent));
    send_exit(session, EXIT_CAUSE_EXITED, 3);
    stage_hang_up(session);
    stage_settle();
    assert_false(stage.ended);
    assert_false(fcntl(writer, F_GETFL) & O_NONBLOCK);

    AUTO_BUFFER struct buffer expected = {0};
    if (isatty(writer) && !stage.options.launch.terminal)
        display_put(&(struct display){0}, &expected, buffer_span(&sent));
    else
        buffer_put(&expected, buffer_span(&sent));
    AUTO_BUFFER struct buffer received = {0};
    fcntl(reader, F_SETFL, O_NONBLOCK);
    while (received.length < expected.length) {
        ssize_t count = read(reader, buffer_reserve(&received, MIB), MIB);
        buffer_commit(&received, count > 0 ? (size_t)count : 0);
        stage_turn();
    }
    assert_true(span_equal(buffer_span(&received), buffer_span(&expected)));
    assert_ends(BROKER_END_EXIT);
    assert_int_equal(stage.end.exit.value, 3);
    struct broker_summary summary = stage_finish();
    assert_summary(&summary.output, buffer_span(&sent));
    close(reader);
    close(writer);
}

static void a_stalled_pipe_holds_back_the_exit_but_not_the_loop(void **state)
{
    (void)state;
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    check_stalled_reader(ends[0], ends[1]);
}

static void a_stalled_socket_does_the_same(void **state)
{
    (void)state;
    int ends[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    setsockopt(ends[1], SOL_SOCKET, SO_SNDBUF, &(int){4096}, sizeof(int));
    check_stalled_reader(ends[0], ends[1]);
}

static void a_stalled_terminal_that_cannot_be_reopened_does_the_same(void **state)
{
    (void)state;
    int master;
    int slave;
    struct termios raw = {0};
    cfmakeraw(&raw);
    assert_int_equal(openpty(&master, &slave, NULL, &raw, NULL), 0);
    check_stalled_reader(slave, master);
}

static void a_stalled_terminal_does_the_same(void **state)
{
    (void)state;
    int ends[2];
    struct termios raw = {0};
    cfmakeraw(&raw);
    assert_int_equal(openpty(&ends[0], &ends[1], NULL, &raw, NULL), 0);
    check_stalled_reader(ends[0], ends[1]);
}

static void a_terminal_that_the_agent_was_given_gets_the_very_bytes(void **state)
{
    stage.options.launch.terminal = &(struct frame_window){.rows = 24, .columns = 80};
    a_stalled_terminal_does_the_same(state);
}

static void a_closed_output_is_reported_once_and_the_other_goes_on(void **state)
{
    (void)state;
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    close(ends[0]);
    stage.options.stdout_fd = ends[1];
    stage.options.stderr_fd = creat(host("errors"), 0600);
    int session = start_session();
    send_frame(session, FRAME_STDOUT, span_of_string("one"));
    send_frame(session, FRAME_STDOUT, span_of_string("two"));
    send_frame(session, FRAME_STDERR, span_of_string("three"));
    assert_frame(session, FRAME_OUTPUT_CLOSED, span_of(&(uint32_t){FRAME_STDOUT}, 4));
    stage_settle();
    assert_int_equal(recv(session, &(char){0}, 1, MSG_DONTWAIT), -1);
    assert_host_holds("errors", "three");
    close(stage.options.stdout_fd);
    close(stage.options.stderr_fd);
}

static void output_that_cannot_be_stored_fails_the_run(void **state)
{
    (void)state;
    stage.options.stdout_fd = open("/dev/full", O_WRONLY);
    send_frame(start_session(), FRAME_STDOUT, span_of_string("lost"));
    assert_ends(BROKER_END_FAILURE);
    assert_int_equal(stage.end.error.system_code, ENOSPC);
    close(stage.options.stdout_fd);
}

static void captured_output_is_bounded_but_all_of_it_is_hashed(void **state)
{
    (void)state;
    stage.options.capture_limit = 4;
    int session = start_session();
    send_frame(session, FRAME_STDOUT, span_of_string("abc"));
    send_frame(session, FRAME_STDERR, span_of_string("1234"));
    send_frame(session, FRAME_STDOUT, span_of_string("def"));
    stage_settle();
    struct broker_summary summary = stage_finish();
    assert_true(span_is(summary.output.captured, "abcd") && summary.output.truncated);
    assert_true(span_is(summary.errors.captured, "1234") && !summary.errors.truncated);
    assert_summary(&summary.output, span_of_string("abcdef"));
}

static void check_input(int fd, struct span expected)
{
    stage.options.stdin_fd = fd;
    stage_start();
    int input = stage_connect();
    assert_int_equal(stage_request(input, CHANNEL_STDIN, ""), 0);
    AUTO_BUFFER struct buffer received = {0};
    assert_false(stage_receive(input, expected.length + 1, &received));
    assert_false(stage.ended);
    assert_true(span_equal(buffer_span(&received), expected));
    struct broker_summary summary = stage_finish();
    assert_summary(&summary.input, expected);
    fd_release(&fd);
    stage_reset();
}

static void input_of_every_kind_arrives_whole_and_then_ends(void **state)
{
    (void)state;
    AUTO_BUFFER struct buffer bytes = noise(3 * MIB);
    int file = open(host("input"), O_RDWR | O_CREAT, 0600);
    assert_int_equal(pwrite(file, bytes.data, bytes.length, 0), bytes.length);
    check_input(file, buffer_span(&bytes));
    check_input(open("/dev/null", O_RDONLY), NOTHING);
    check_input(-1, NOTHING);

    int ends[2];
    assert_int_equal(pipe(ends), 0);
    assert_int_equal(write(ends[1], "a\0b", 3), 3);
    check_input(dup(ends[1]), NOTHING); /* open only for writing, so not to be read */
    close(ends[1]);
    check_input(ends[0], span_of("a\0b", 3));
}

static void input_is_read_only_when_asked_for_and_only_as_fast_as_it_is_taken(void **state)
{
    (void)state;
    AUTO_FD int file = stage.options.stdin_fd = open(host("input"), O_RDWR | O_CREAT, 0600);
    assert_int_equal(ftruncate(file, GIB), 0);
    start_session();
    int input = stage_connect();
    stage_settle();
    assert_int_equal(lseek(file, 0, SEEK_CUR), 0);
    assert_int_equal(stage_request(input, CHANNEL_STDIN, ""), 0);
    stage_settle();
    assert_in_range(lseek(file, 0, SEEK_CUR), 1, 16 * MIB);
    stage_hang_up(input);
    stage_settle();
    assert_int_equal(stage.closed_connections, 1);
}

static void the_exit_does_not_wait_for_input(void **state)
{
    (void)state;
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    stage.options.stdin_fd = ends[0];
    int session = start_session();
    int input = stage_connect();
    assert_int_equal(stage_request(input, CHANNEL_STDIN, ""), 0);
    stage_settle();
    assert_int_equal(write(ends[1], "late", 4), 4);
    AUTO_BUFFER struct buffer received = {0};
    assert_true(stage_receive(input, 4, &received));
    send_exit(session, EXIT_CAUSE_SIGNALLED, SIGKILL);
    assert_ends(BROKER_END_EXIT);
    assert_false(fcntl(ends[0], F_GETFL) & O_NONBLOCK);
    close(ends[0]);
    close(ends[1]);
}

static void unreadable_input_is_not_taken_for_its_end(void **state)
{
    (void)state;
    stage.options.stdin_fd = open(stage.work, O_RDONLY);
    stage_start();
    stage_send_request(stage_connect(), CHANNEL_STDIN, "");
    assert_ends(BROKER_END_FAILURE);
    assert_contains(stage.end.error.text, "standard input");
    close(stage.options.stdin_fd);
}

static void notices_reach_the_owner_without_repeats_and_a_hang_up_ends_the_run(void **state)
{
    (void)state;
    int session = start_session();
    for (uint32_t i = 0; i < 4; i++)
        send_frame(session, FRAME_MISSING_CALL, span_of(&(uint32_t){100 + i % 2}, 4));
    send_frame(session, FRAME_OOM_KILL, span_of_string("cc1"));
    stage_hang_up(session);
    assert_ends(BROKER_END_HANGUP);
    assert_string_equal(buffer_string(&stage.notices), "call 100;call 101;kill cc1;");
}

static void a_bad_frame_ends_the_partition(void **state)
{
    (void)state;
    static const uint32_t frames[][4] = {
        {FRAME_START, 8},
        {99, 8},
        {FRAME_STDOUT, FRAME_MAX_BODY + 1},
        {FRAME_MISSING_CALL, 8},
        {FRAME_EXIT, 4, EXIT_CAUSE_EXITED},
        {FRAME_EXIT, 8, 0, 0},
        {FRAME_EXIT, 8, EXIT_CAUSE_EXITED, 256},
        {FRAME_EXIT, 8, EXIT_CAUSE_SIGNALLED, 0},
        {FRAME_EXIT, 8, EXIT_CAUSE_NOT_STARTED, UINT32_MAX},
    };
    for (size_t i = 0; i < COUNT_OF(frames); i++) {
        stage_send(start_session(), span_of(frames[i], sizeof frames[i]));
        assert_ends(BROKER_END_VIOLATION);
        stage_reset();
    }
}

static void a_bad_request_ends_the_partition(void **state)
{
    (void)state;
    static const struct channel_request requests[] = {
        {CHANNEL_MAGIC + 1, CHANNEL_VERSION, CHANNEL_STDIN, 0},
        {CHANNEL_MAGIC, CHANNEL_VERSION + 1, CHANNEL_STDIN, 0},
        {CHANNEL_MAGIC, CHANNEL_VERSION, 0, 0},
        {CHANNEL_MAGIC, CHANNEL_VERSION, UINT16_MAX, 0},
        {CHANNEL_MAGIC, CHANNEL_VERSION, CHANNEL_STDIN, 1},
        {CHANNEL_MAGIC, CHANNEL_VERSION, CHANNEL_FILES, UINT32_MAX},
        {CHANNEL_MAGIC, CHANNEL_VERSION, CHANNEL_SESSION, 0}, /* the second */
    };
    for (size_t i = 0; i < COUNT_OF(requests); i++) {
        start_session();
        stage_send(stage_connect(), span_of(&requests[i], sizeof requests[i]));
        assert_ends(BROKER_END_VIOLATION);
        stage_reset();
    }
}

static void connections_are_bounded(void **state)
{
    (void)state;
    stage_start();
    for (int i = 0; i < BROKER_MAX_CONNECTIONS; i++)
        stage_connect();
    struct error error;
    assert_false(broker_adopt(stage.broker, socket(AF_UNIX, SOCK_STREAM, 0), &error));
    stage_hang_up(stage.sockets[0]);
    stage_settle();
    assert_int_equal(stage.closed_connections, 1);
    stage_connect();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        staged(the_launch_is_described_in_order_and_an_early_signal_follows_it),
        staged(an_argument_too_long_for_a_frame_refuses_the_launch),
        staged(a_stalled_pipe_holds_back_the_exit_but_not_the_loop),
        staged(a_stalled_socket_does_the_same),
        staged(a_stalled_terminal_that_cannot_be_reopened_does_the_same),
        staged(a_stalled_terminal_does_the_same),
        staged(a_terminal_that_the_agent_was_given_gets_the_very_bytes),
        staged(a_closed_output_is_reported_once_and_the_other_goes_on),
        staged(output_that_cannot_be_stored_fails_the_run),
        staged(captured_output_is_bounded_but_all_of_it_is_hashed),
        staged(input_of_every_kind_arrives_whole_and_then_ends),
        staged(input_is_read_only_when_asked_for_and_only_as_fast_as_it_is_taken),
        staged(the_exit_does_not_wait_for_input),
        staged(unreadable_input_is_not_taken_for_its_end),
        staged(notices_reach_the_owner_without_repeats_and_a_hang_up_ends_the_run),
        staged(a_bad_frame_ends_the_partition),
        staged(a_bad_request_ends_the_partition),
        staged(connections_are_bounded),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
