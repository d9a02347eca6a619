/* Stored output, with a reader that follows the writer at random distances. */
#include "partition/transcript.h"

#include <fcntl.h>
#include <unistd.h>

#include "tests/harness.h"

/* The writer counts, in 32-bit words. A chunk may end inside one. */
struct follower {
    struct transcript_visitor visitor;
    struct buffer seen; /* since the last gap */
    size_t gaps;
};

static struct error error;

static bool see(struct transcript_visitor *visitor, const struct transcript_chunk *chunk,
                struct error *unused)
{
    (void)unused;
    struct follower *follower = CONTAINER_OF(visitor, struct follower, visitor);
    if (TAKE(visitor->missed)) {
        buffer_truncate(&follower->seen, 0);
        follower->gaps++;
    }
    buffer_put(&follower->seen, chunk->bytes);
    return true;
}

/* Returns how often the follower missed output, which it reads after every `stride` writes. */
static size_t follow(size_t stride)
{
    AUTO_FD int folder = open(harness_scratch(), O_PATH | O_CLOEXEC);
    AUTO_TRANSCRIPT struct transcript writer = TRANSCRIPT_EMPTY;
    AUTO_TRANSCRIPT struct transcript reader = TRANSCRIPT_EMPTY;
    assert_ok(transcript_create(&writer, folder, "a", TRANSCRIPT_MIN_LIMIT, &error), &error);
    assert_ok(transcript_open(&reader, folder, "a", &error), &error);
    struct follower follower = {.visitor.chunk = see};
    AUTO_BUFFER struct buffer written = {0};
    uint64_t seed = stride;
    for (size_t i = 1; i <= 200; i++) {
        size_t start = written.length;
        for (uint64_t words = harness_random(&seed) % 500; words > 0; words--)
            buffer_put_u32(&written, (uint32_t)written.length);
        struct span more = span_of(written.data + start, written.length - start);
        assert_ok(transcript_add(&writer, TRANSCRIPT_STDOUT, more, &error), &error);
        if (i % stride)
            continue;
        assert_ok(transcript_read(&reader, &follower.visitor, &error), &error);
        size_t count = follower.seen.length;
        assert_true(follower.gaps ? count >= TRANSCRIPT_MIN_LIMIT / 4 : count == written.length);
        assert_memory_equal(follower.seen.data, written.data + written.length - count, count);
    }
    buffer_release(&follower.seen);
    return follower.gaps;
}

static void a_follower_gets_every_byte_once_or_is_told_of_the_gap(void **state)
{
    (void)state;
    assert_int_equal(follow(1), 0);
    assert_int_equal(follow(4), 0);
    assert_int_equal(follow(50), 4);
}

static void a_torn_chunk_is_left_out(void **state)
{
    (void)state;
    AUTO_FD int folder = open(harness_scratch(), O_PATH | O_CLOEXEC);
    AUTO_TRANSCRIPT struct transcript writer = TRANSCRIPT_EMPTY;
    AUTO_TRANSCRIPT struct transcript reader = TRANSCRIPT_EMPTY;
    assert_ok(transcript_create(&writer, folder, "a", MIB, &error), &error);
    assert_ok(transcript_add(&writer, TRANSCRIPT_STDOUT, span_of_string("whole"), &error), &error);
    assert_ok(transcript_add(&writer, TRANSCRIPT_STDERR, span_of_string("torn"), &error), &error);
    assert_int_equal(ftruncate(writer.file, (off_t)writer.size - 1), 0);

    struct follower follower = {.visitor.chunk = see};
    assert_ok(transcript_open(&reader, folder, "a", &error), &error);
    assert_ok(transcript_read(&reader, &follower.visitor, &error), &error);
    assert_string_equal(buffer_string(&follower.seen), "whole");
    buffer_release(&follower.seen);
}

static void an_early_follower_gets_output_that_is_removed_at_once(void **state)
{
    (void)state;
    AUTO_FD int folder = open(harness_scratch(), O_PATH | O_CLOEXEC);
    AUTO_TRANSCRIPT struct transcript writer = TRANSCRIPT_EMPTY;
    AUTO_TRANSCRIPT struct transcript reader = TRANSCRIPT_EMPTY;
    struct follower follower = {.visitor.chunk = see};
    assert_ok(transcript_create(&writer, folder, "a", MIB, &error), &error);
    assert_ok(transcript_open(&reader, folder, "a", &error), &error);
    assert_ok(transcript_read(&reader, &follower.visitor, &error), &error);

    assert_ok(transcript_add(&writer, TRANSCRIPT_STDOUT, span_of_string("only"), &error), &error);
    assert_ok(transcript_remove(folder, "a", &error), &error);
    assert_ok(transcript_read(&reader, &follower.visitor, &error), &error);
    assert_string_equal(buffer_string(&follower.seen), "only");
    buffer_release(&follower.seen);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_follower_gets_every_byte_once_or_is_told_of_the_gap),
        cmocka_unit_test(a_torn_chunk_is_left_out),
        cmocka_unit_test(an_early_follower_gets_output_that_is_removed_at_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
