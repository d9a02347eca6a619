/* Asking a guest to stand still, and what it may answer. */
#include "broker/quiesce.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "broker/frame.h"
#include "tests/broker/stage.h"

static void on_quiesced(void *owner, int status)
{
    (void)owner;
    buffer_put_format(&stage.notices, "quiesced %d;", status);
}

static int start_session(void)
{
    stage.options.events.quiesced = on_quiesced;
    stage_start();
    int session = stage_connect();
    assert_int_equal(stage_request(session, CHANNEL_SESSION, ""), 0);
    return session;
}

static struct frame_quiesce receive_order(int session)
{
    struct frame_header header = {0};
    AUTO_BUFFER struct buffer bytes = {0};
    while (header.type != FRAME_QUIESCE) {
        buffer_truncate(&bytes, 0);
        assert_true(stage_receive(session, sizeof header, &bytes));
        memcpy(&header, bytes.data, sizeof header);
        assert_true(stage_receive(session, header.length, &bytes));
    }
    struct frame_quiesce order;
    memcpy(&order, &bytes.data[sizeof header], sizeof order);
    return order;
}

static void answer(int session, struct frame_quiesced quiesced, size_t length)
{
    AUTO_BUFFER struct buffer frame = {0};
    frame_put(&frame, FRAME_QUIESCED, span_of(&quiesced, length), (struct span){0});
    stage_send(session, buffer_span(&frame));
    stage_settle();
}

static void the_guest_is_told_of_all_the_input_that_was_read_and_no_more_is(void **state)
{
    (void)state;
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    AUTO_FD int reader = stage.options.stdin_fd = ends[0];
    AUTO_FD int writer = ends[1];
    int session = start_session();
    int input = stage_connect();
    assert_int_equal(stage_request(input, CHANNEL_STDIN, ""), 0);
    assert_int_equal(write(writer, "early", 5), 5);
    stage_settle();

    broker_quiesce(stage.broker);
    assert_int_equal(write(writer, "late", 4), 4);
    assert_int_equal(receive_order(session).input_bytes, 5);
    stage_settle();
    int unread = 0;
    assert_int_equal(ioctl(reader, FIONREAD, &unread), 0);
    assert_int_equal(unread, 4);

    broker_thaw(stage.broker);
    AUTO_BUFFER struct buffer received = {0};
    assert_true(stage_receive(input, 9, &received));
    assert_string_equal(buffer_string(&received), "earlylate");
}

static void only_the_answer_to_the_standing_request_is_passed_on(void **state)
{
    (void)state;
    int session = start_session();
    for (int round = 1; round <= 2; round++) {
        broker_quiesce(stage.broker);
        broker_thaw(stage.broker);
    }
    answer(session, (struct frame_quiesced){1, 0}, sizeof(struct frame_quiesced));
    broker_quiesce(stage.broker);
    answer(session, (struct frame_quiesced){2, 0}, sizeof(struct frame_quiesced));
    answer(session, (struct frame_quiesced){3, ENOMEM}, sizeof(struct frame_quiesced));
    assert_false(stage.ended);
    assert_string_equal(buffer_string(&stage.notices), "quiesced 12;");
}

static void an_answer_that_is_unasked_repeated_or_malformed_ends_the_run(void **state)
{
    (void)state;
    static const struct {
        struct frame_quiesced answer;
        size_t length;
    } bad[] = {{{1, 0}, 16}, {{3, 0}, 16}, {{2, 4096}, 16}, {{2, 0}, 12}};
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        int session = start_session();
        broker_quiesce(stage.broker);
        answer(session, (struct frame_quiesced){1, 0}, sizeof(struct frame_quiesced));
        broker_thaw(stage.broker);
        broker_quiesce(stage.broker);
        assert_false(stage.ended);
        answer(session, bad[i].answer, bad[i].length);
        assert_true(stage.ended);
        assert_int_equal(stage.end.cause, BROKER_END_VIOLATION);
        stage_reset();
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        staged(the_guest_is_told_of_all_the_input_that_was_read_and_no_more_is),
        staged(only_the_answer_to_the_standing_request_is_passed_on),
        staged(an_answer_that_is_unasked_repeated_or_malformed_ends_the_run),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
