#include "support/loop.h"

#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "support/clock.h"
#include "tests/harness.h"

static struct error error;
static struct loop loop;
static struct buffer calls; /* the letter of each probe that was called, in order */

struct probe {
    char letter;
    struct watch watch;
    struct timer timer;
    struct probe *rival;
};

static int open_loop(void **state)
{
    (void)state;
    return loop_open(&loop, &error) ? 0 : -1;
}

static int close_loop(void **state)
{
    (void)state;
    loop_close(&loop);
    buffer_release(&calls);
    return 0;
}

static void turn(void)
{
    assert_ok(loop_turn(&loop, &error), &error);
}

static void note_timer(struct timer *timer)
{
    buffer_put_u8(&calls, CONTAINER_OF(timer, struct probe, timer)->letter);
}

static void note_watch(struct watch *watch, uint32_t events)
{
    assert_int_equal(events, EPOLLIN);
    buffer_put_u8(&calls, CONTAINER_OF(watch, struct probe, watch)->letter);
}

static void timers_fire_once_in_order_and_never_early(void **state)
{
    (void)state;
    struct probe probes[4];
    uint64_t now = clock_monotonic();
    for (size_t i = 0; i < COUNT_OF(probes); i++) {
        probes[i] = (struct probe){.letter = "abcd"[i], .timer.expired = note_timer};
        loop_arm(&loop, &probes[i].timer, now + i * MILLISECOND);
    }
    loop_arm(&loop, &probes[0].timer, now + 5 * MILLISECOND);
    loop_disarm(&loop, &probes[2].timer);
    while (loop.timers)
        turn();
    assert_string_equal(buffer_string(&calls), "bda");
    assert_true(clock_monotonic() >= now + 5 * MILLISECOND);
}

static void note_and_rearm(struct timer *timer)
{
    note_timer(timer);
    if (calls.length < 10)
        loop_arm(&loop, timer, 0);
}

static void a_timer_that_is_always_due_starves_no_descriptor(void **state)
{
    (void)state;
    AUTO_FD int fd = eventfd(1, EFD_CLOEXEC);
    struct probe reader = {.letter = 'r', .watch = {.fd = fd, .ready = note_watch}};
    struct probe eager = {.letter = 't', .timer.expired = note_and_rearm};
    assert_ok(loop_watch(&loop, &reader.watch, EPOLLIN, &error), &error);
    loop_arm(&loop, &eager.timer, 0);
    turn();
    turn();
    assert_string_equal(buffer_string(&calls), "rtrt");
}

static void a_watch_is_heard_for_as_long_as_it_is_ready_and_wanted(void **state)
{
    (void)state;
    AUTO_FD int fd = eventfd(1, EFD_CLOEXEC);
    struct probe reader = {.letter = 'r', .watch = {.fd = fd, .ready = note_watch}};
    struct probe waker = {.letter = 't', .timer.expired = note_timer};
    assert_ok(loop_watch(&loop, &reader.watch, EPOLLIN, &error), &error);
    turn();
    turn();
    assert_ok(loop_watch(&loop, &reader.watch, 0, &error), &error);
    loop_arm(&loop, &waker.timer, 0);
    turn();
    assert_ok(loop_watch(&loop, &reader.watch, EPOLLIN, &error), &error);
    turn();
    assert_string_equal(buffer_string(&calls), "rrtr");
}

static void free_both(struct watch *watch, uint32_t events)
{
    note_watch(watch, events);
    struct probe *self = CONTAINER_OF(watch, struct probe, watch);
    struct probe *both[] = {self->rival, self};
    for (size_t i = 0; i < COUNT_OF(both); i++) {
        loop_unwatch(&loop, &both[i]->watch);
        close(both[i]->watch.fd);
        free(both[i]);
    }
}

static void a_watch_freed_during_a_turn_is_not_called(void **state)
{
    (void)state;
    struct probe *pair[] = {memory_new(1, sizeof(struct probe)),
                            memory_new(1, sizeof(struct probe))};
    for (size_t i = 0; i < COUNT_OF(pair); i++) {
        pair[i]->rival = pair[1 - i];
        pair[i]->watch = (struct watch){.fd = eventfd(1, EFD_CLOEXEC), .ready = free_both};
        assert_ok(loop_watch(&loop, &pair[i]->watch, EPOLLIN, &error), &error);
    }
    turn();
    assert_int_equal(calls.length, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(timers_fire_once_in_order_and_never_early, open_loop,
                                        close_loop),
        cmocka_unit_test_setup_teardown(a_timer_that_is_always_due_starves_no_descriptor, open_loop,
                                        close_loop),
        cmocka_unit_test_setup_teardown(a_watch_is_heard_for_as_long_as_it_is_ready_and_wanted,
                                        open_loop, close_loop),
        cmocka_unit_test_setup_teardown(a_watch_freed_during_a_turn_is_not_called, open_loop,
                                        close_loop),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
