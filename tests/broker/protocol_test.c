/* 9P as a wire protocol: order, limits, and messages that no honest client sends. */
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "broker/files/files.h"
#include "broker/state.h"
#include "tests/broker/client.h"

static void pipelined_requests_are_answered_in_order_and_no_faster_than_they_are_read(void **state)
{
    (void)state;
    enum {
        READS = 200
    };
    host_write("f", "");
    assert_done(truncate(host("f"), MIB));
    int mount = mount_work("ro");
    uint32_t fid = open_path(mount, "f", NINEP_OPEN_READ);
    AUTO_BUFFER struct buffer messages = {0};
    for (unsigned tag = 0; tag < READS; tag++)
        put_message(&messages, NINEP_TREAD, tag, "484", fid, UINT64_C(0), UINT32_MAX);
    put_message(&messages, NINEP_TFLUSH, READS, "2", 0);
    stage_send(mount, buffer_span(&messages));
    stage_settle();
    const struct connection *connection = stage.broker->connections;
    assert_true(connection->input.length > 0);
    assert_in_range(connection->output.length, 0, 2 * NINEP_MAX_MSIZE);

    for (unsigned tag = 0; tag < READS; tag++) {
        assert_done(receive_reply(mount, NINEP_TREAD, tag));
        assert_int_equal(reader_u32(&reply), NINEP_MAX_PAYLOAD);
    }
    assert_done(receive_reply(mount, NINEP_TFLUSH, READS));
    stage_settle();
    assert_int_equal(connection->input.capacity + connection->output.capacity, 0);
}

static void bytes_may_come_one_at_a_time_and_ahead_of_the_reply(void **state)
{
    (void)state;
    stage_grant(stage.work, "/w", "ro");
    stage_start();
    struct channel_request request = {CHANNEL_MAGIC, CHANNEL_VERSION, CHANNEL_FILES, 2};
    AUTO_BUFFER struct buffer bytes = {0};
    buffer_put(&bytes, span_of(&request, sizeof request));
    buffer_put_string(&bytes, "/w");
    put_message(&bytes, NINEP_TVERSION, NINEP_NO_TAG, "4s", 8192, NINEP_VERSION_STRING);
    for (size_t step = 1; step <= bytes.length; step += bytes.length - 1) {
        int mount = stage_connect();
        for (size_t at = 0; at < bytes.length; at += step) {
            stage_send(mount, span_of(&bytes.data[at], step));
            stage_settle();
        }
        AUTO_BUFFER struct buffer accepted = {0};
        assert_true(stage_receive(mount, sizeof(struct channel_reply), &accepted));
        assert_done(receive_reply(mount, NINEP_TVERSION, NINEP_NO_TAG));
        assert_int_equal(reader_u32(&reply), 8192);
    }
}

static void a_new_version_or_a_hang_up_closes_every_file(void **state)
{
    (void)state;
    int mount = mount_work("rw");
    uint32_t fid = create(mount, "first");
    assert_done(ask(mount, NINEP_TVERSION, "4s", 8192, NINEP_VERSION_STRING));
    assert_member(last_receipt(), "type", "rvm:outcome");
    assert_int_equal(clunk(mount, fid), EBADF);
    mount = mount_folder("/w");
    create(mount, "second");
    stage_hang_up(mount);
    stage_settle();
    assert_member(last_receipt(), "type", "rvm:outcome");
    assert_false(stage.ended);
}

static void nothing_comes_before_an_agreed_version(void **state)
{
    (void)state;
    int mount = mount_work("ro");
    assert_int_equal(ask(mount, NINEP_TVERSION, "4s", 24, NINEP_VERSION_STRING), EINVAL);
    assert_done(ask(mount, NINEP_TVERSION, "4s", 8192, "9P2000.u"));
    reader_u32(&reply);
    assert_true(span_is(reader_take(&reply, reader_u16(&reply)), "unknown"));
    assert_int_equal(ask(mount, NINEP_TATTACH, "44ss4", 1, NINEP_NO_FID, "", "", 0), BROKER_ENDED);
    assert_int_equal(stage.end.cause, BROKER_END_VIOLATION);
}

static void a_malformed_message_ends_the_partition_and_does_nothing(void **state)
{
    (void)state;
    struct buffer messages[6] = {0};
    put_message(&messages[0], NINEP_TMKDIR, 1, "4s4", ROOT_FID, "d", 0755);
    put_message(&messages[1], NINEP_TMKDIR, 1, "4s441", ROOT_FID, "d", 0755, 0, 0);
    put_message(&messages[2], NINEP_TWALK, 1, "442", ROOT_FID, 1, NINEP_MAX_WALK + 1);
    put_message(&messages[3], NINEP_TCLUNK, 1, "2", 0);
    put_message(&messages[4], NINEP_TFLUSH, 1, "2", 0);
    buffer_patch_u32(&messages[4], 0, NINEP_HEADER_SIZE - 1);
    put_message(&messages[5], NINEP_TFLUSH, 1, "2", 0);
    buffer_patch_u32(&messages[5], 0, NINEP_MAX_MSIZE + 1);
    for (size_t i = 0; i < COUNT_OF(messages); i++) {
        stage_send(mount_work("rw"), buffer_span(&messages[i]));
        stage_settle();
        assert_true(stage.ended && stage.end.cause == BROKER_END_VIOLATION);
        assert_false(host_has("d"));
        buffer_release(&messages[i]);
        stage_reset();
    }
}

static void fids_and_mounts_are_bounded(void **state)
{
    (void)state;
    int mount = mount_work("ro");
    for (uint32_t fid = 1; fid < FILES_MAX_FIDS; fid++)
        assert_done(ask(mount, NINEP_TWALK, "442", ROOT_FID, fid, 0));
    assert_int_equal(ask(mount, NINEP_TWALK, "442", ROOT_FID, FILES_MAX_FIDS, 0), EMFILE);
    assert_done(clunk(mount, 1));
    assert_done(ask(mount, NINEP_TWALK, "442", ROOT_FID, FILES_MAX_FIDS, 0));

    for (int i = 0; i < FILES_SPARE_MOUNTS; i++)
        assert_done(stage_request(stage_connect(), CHANNEL_FILES, "/w"));
    assert_int_equal(stage_request(stage_connect(), CHANNEL_FILES, "/w"), EMFILE);
}

static int lock_range(int mount, uint32_t fid, unsigned type, uint64_t offset, uint64_t length)
{
    return ask(mount, NINEP_TLOCK, "414884s", fid, type, 0, offset, length, 1, "guest");
}

static void locked_ranges_are_bounded(void **state)
{
    (void)state;
    host_write("f", "");
    int mount = mount_work("ro");
    uint32_t fid = open_path(mount, "f", NINEP_OPEN_READ);
    for (uint64_t offset = FILES_MAX_LOCK_EDGES; offset > 0; offset -= 2)
        assert_done(lock_range(mount, fid, NINEP_LOCK_READ, offset, 1));
    assert_int_equal(lock_range(mount, fid, NINEP_LOCK_READ, 0, 1), ENOLCK);
    assert_done(lock_range(mount, fid, NINEP_LOCK_UNLOCK, 2, 1));
    assert_done(lock_range(mount, fid, NINEP_LOCK_UNLOCK, 0, 0));
    assert_done(lock_range(mount, fid, NINEP_LOCK_READ, 0, 1));
}

static void open_files_leave_descriptors_for_the_supervisor(void **state)
{
    (void)state;
    struct rlimit usual;
    assert_done(getrlimit(RLIMIT_NOFILE, &usual));
    assert_done(setrlimit(RLIMIT_NOFILE, &(struct rlimit){128, usual.rlim_max}));
    int mount = mount_work("ro");
    int status = 0;
    while (status == 0)
        status = try_open(mount, "", NINEP_OPEN_FOLDER);
    assert_int_equal(status, EMFILE);
    mount_folder("/w");
    assert_done(setrlimit(RLIMIT_NOFILE, &usual));
}

/* In a layout: f a fid, n a name, W several, b bytes, o open flags, m a mode, v a mask of changes,
 * and a digit a number of that width. */
static const struct {
    uint8_t type;
    const char *layout;
} shapes[] = {
    {NINEP_TWALK, "ffW"},      {NINEP_TWALK, "ffW"},
    {NINEP_TWALK, "ffW"},      {NINEP_TCLUNK, "f"},
    {NINEP_TCLUNK, "f"},       {NINEP_TATTACH, "f4nn4"},
    {NINEP_TATTACH, "f4nn4"},  {NINEP_TLOPEN, "fo"},
    {NINEP_TLCREATE, "fno44"}, {NINEP_TREAD, "f84"},
    {NINEP_TWRITE, "f8b"},     {NINEP_TREADDIR, "f84"},
    {NINEP_TGETATTR, "f8"},    {NINEP_TSETATTR, "fv44488888"},
    {NINEP_TMKDIR, "fnm4"},    {NINEP_TSYMLINK, "fnn4"},
    {NINEP_TREADLINK, "f"},    {NINEP_TLINK, "ffn"},
    {NINEP_TRENAME, "ffn"},    {NINEP_TRENAMEAT, "fnfn"},
    {NINEP_TUNLINKAT, "fn4"},  {NINEP_TREMOVE, "f"},
    {NINEP_TLOCK, "f14884n"},  {NINEP_TGETLOCK, "f1884n"},
    {NINEP_TSTATFS, "f"},
};

static void put_random_name(struct buffer *out, uint64_t random)
{
    static const char *const names[] = {"a",   "b",   "app", ".env",       "state",
                                        "key", "out", "..",  "../outside", "f"};
    struct span name = span_of_string(names[random % COUNT_OF(names)]);
    buffer_put_u16(out, (uint16_t)name.length);
    buffer_put(out, name);
}

static void put_random_field(struct buffer *out, char field, uint64_t *seed)
{
    uint64_t random = harness_random(seed);
    if (field == 'W') {
        buffer_put_u16(out, random % 3);
        for (uint64_t i = 0; i < random % 3; i++)
            put_random_name(out, harness_random(seed));
    } else if (field == 'n') {
        put_random_name(out, random);
    } else if (field == 'b') {
        buffer_put(out, span_of("\2\0\0\0xy", 6));
    } else if (field == 'f') {
        buffer_put_u32(out, random % 6);
    } else if (field == 'o') {
        buffer_put_u32(out, (uint32_t)random & ~NINEP_OPEN_FOLDER);
    } else if (field == 'm') {
        buffer_put_u32(out, 0755);
    } else if (field == 'v') {
        /* Not the mode: with a folder locked, nothing more would happen in it. */
        buffer_put_u32(out, (uint32_t)random & (NINEP_SETATTR_SIZE | NINEP_SETATTR_MTIME));
    } else {
        uint64_t value = random % 8 == 0 ? random | UINT64_C(1) << 63 : (random >> 8) % 2 * 0x200;
        buffer_put(out, span_of(&value, (size_t)(field - '0')));
    }
}

static void random_requests_neither_reveal_nor_change_what_is_guarded(void **state)
{
    (void)state;
    static const char *const guarded[] = {"app/.env", "state/key", "../outside/f"};
    for (size_t i = 0; i < COUNT_OF(guarded); i++)
        host_write(guarded[i], "SECRET");
    assert_done(symlink("../outside", host("out")));
    stage_protect(host("state"), false);
    stage_quota("refusals=1000000");
    int mount = mount_work("rw");

    uint64_t seed = 2026;
    unsigned successes[UINT8_MAX] = {0};
    for (unsigned tag = 0; tag < 30000; tag++) {
        size_t shape = harness_random(&seed) % COUNT_OF(shapes);
        AUTO_BUFFER struct buffer message = {0};
        put_message(&message, shapes[shape].type, tag, "");
        for (const char *field = shapes[shape].layout; *field; field++)
            put_random_field(&message, *field, &seed);
        buffer_patch_u32(&message, 0, (uint32_t)message.length);
        stage_send(mount, buffer_span(&message));
        int status = receive_reply(mount, shapes[shape].type, tag);
        assert_true(status >= 0);
        successes[shapes[shape].type] += status == 0;
        assert_true(reply.rest.length == 0 ||
                    !memmem(reply.rest.data, reply.rest.length, "SECRET", 6));
    }
    for (size_t i = 0; i < COUNT_OF(shapes); i++) {
        if (successes[shapes[i].type] == 0)
            fail_msg("no request of type %u succeeded", shapes[i].type);
    }
    for (size_t i = 0; i < COUNT_OF(guarded); i++)
        assert_host_holds(guarded[i], "SECRET");
    assert_int_equal(stage_finish().refusals, stage.refusals);
}

static void random_bytes_get_an_answer_or_end_the_partition(void **state)
{
    (void)state;
    uint64_t seed = 9;
    for (size_t round = 0; round < 2 * COUNT_OF(shapes); round++) {
        int mount = mount_work("rw");
        uint8_t type = shapes[round % COUNT_OF(shapes)].type;
        AUTO_BUFFER struct buffer message = {0};
        put_message(&message, type, 1, "4", ROOT_FID);
        for (uint64_t length = harness_random(&seed) % 40; length > 0; length--)
            buffer_put_u8(&message, (uint8_t)(harness_random(&seed) % 3));
        buffer_patch_u32(&message, 0, (uint32_t)message.length);
        stage_send(mount, buffer_span(&message));
        if (receive_reply(mount, type, 1) == BROKER_ENDED)
            assert_true(stage.ended && stage.end.cause == BROKER_END_VIOLATION);
        stage_reset();
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        staged(pipelined_requests_are_answered_in_order_and_no_faster_than_they_are_read),
        staged(bytes_may_come_one_at_a_time_and_ahead_of_the_reply),
        staged(a_new_version_or_a_hang_up_closes_every_file),
        staged(nothing_comes_before_an_agreed_version),
        staged(a_malformed_message_ends_the_partition_and_does_nothing),
        staged(fids_and_mounts_are_bounded),
        staged(locked_ranges_are_bounded),
        staged(open_files_leave_descriptors_for_the_supervisor),
        staged(random_requests_neither_reveal_nor_change_what_is_guarded),
        staged(random_bytes_get_an_answer_or_end_the_partition),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
