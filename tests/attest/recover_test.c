/* Closing the log of a dead supervisor, wherever its death has left it. */
#include "attest/recover.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "attest/audit.h"
#include "attest/receipt.h"
#include "crypto/host_key.h"
#include "tests/attest/sample.h"
#include "tests/harness.h"

static struct signing_key key;
static struct error error;

struct remains {
    const char *folder;
    const char *log;
    struct partition_id id;
    struct buffer whole; /* the log as it would have been */
};

static void remains_release(struct remains *remains)
{
    buffer_release(&remains->whole);
}

static struct buffer load_log(const char *folder)
{
    struct buffer bytes = {0};
    assert_ok(folder_read(folder, WITNESS_RECEIPTS_FILE, MIB, &bytes, &error), &error);
    return bytes;
}

/* A run in a state folder of its own, which died just before its checkpoint got its name. */
static struct remains die_at_the_end(void)
{
    assert_int_equal(setenv("RVM_HOME", harness_scratch(), 1), 0);
    assert_ok(key_load_host(&key, &error), &error);
    struct remains remains = {.folder = harness_scratch()};
    remains.log = harness_path("%s/" WITNESS_RECEIPTS_FILE, remains.folder);
    assert_ok(sample_run(remains.folder, &key, &error), &error);
    assert_int_equal(rename(harness_path("%s/" WITNESS_CHECKPOINT_FILE, remains.folder),
                            harness_path("%s/" WITNESS_DRAFT_FILE, remains.folder)),
                     0);
    remains.whole = load_log(remains.folder);
    struct reader lines = reader_of(buffer_span(&remains.whole));
    AUTO_JSON cJSON *launch = receipt_peek(reader_until(&lines, '\n'), &error);
    snprintf(remains.id.text, sizeof remains.id.text, "%s", json_get_string(launch, "partition"));
    return remains;
}

static size_t end_of_line(const struct remains *remains, size_t count)
{
    struct reader lines = reader_of(buffer_span(&remains->whole));
    while (count-- > 0)
        reader_until(&lines, '\n');
    return remains->whole.length - lines.rest.length;
}

static void expect_closed(const struct remains *remains, const char *status, uint64_t receipts)
{
    for (int again = 0; again < 2; again++) {
        AUTO_JSON cJSON *exit = recover_log(remains->folder, remains->id.text, &error);
        assert_ok(exit, &error);
        assert_string_equal(json_get_string(exit, "status"), status);
    }
    AUTO_AUDIT struct audit audit = {0};
    struct audit_options options = {.keys = KEY_LIST_OF(&key.public_key)};
    assert_ok(audit_folder(remains->folder, &options, &audit, &error), &error);
    assert_string_equal(json_get_string(audit.exit, "status"), status);
    assert_int_equal(audit.receipts, receipts);
}

static void expect_untouched(const struct remains *remains, const char *id, const char *problem)
{
    AUTO_BUFFER struct buffer before = load_log(remains->folder);
    assert_null(recover_log(remains->folder, id, &error));
    assert_contains(error.text, problem);
    AUTO_BUFFER struct buffer after = load_log(remains->folder);
    assert_true(span_equal(buffer_span(&before), buffer_span(&after)));
    assert_false(folder_has(remains->folder, WITNESS_CHECKPOINT_FILE));
}

static void every_whole_line_is_kept_and_a_torn_one_is_accounted_for(void **state)
{
    (void)state;
    for (size_t lines = 1; lines < SAMPLE_RECEIPTS; lines++) {
        AUTO(remains_release) struct remains remains = die_at_the_end();
        size_t kept = end_of_line(&remains, lines);
        /* Nothing of the next line, one byte of it, or all but its newline. */
        size_t torn = (size_t[]){0, 1, end_of_line(&remains, lines + 1) - kept - 1}[lines % 3];
        assert_int_equal(truncate(remains.log, (off_t)(kept + torn)), 0);
        expect_closed(&remains, WITNESS_INTERRUPTED, lines + 1);

        AUTO_BUFFER struct buffer closed = load_log(remains.folder);
        assert_memory_equal(closed.data, remains.whole.data, kept);
        AUTO_FREE char *account = string_format("\"torn_bytes\":%zu,", torn);
        assert_contains(buffer_string(&closed), account);
    }
}

static void a_run_that_wrote_its_exit_keeps_it_even_after_a_rotation(void **state)
{
    (void)state;
    AUTO(remains_release) struct remains remains = die_at_the_end();
    assert_ok(host_keys_rotate(&error), &error);
    expect_closed(&remains, "exited", SAMPLE_RECEIPTS);
}

static void nothing_is_signed_over_what_does_not_check(void **state)
{
    (void)state;
    AUTO(remains_release) struct remains remains = die_at_the_end();
    const char *id = remains.id.text;
    expect_untouched(&remains, witness_new_partition_id().text, "another partition's");

    harness_write(harness_path("%s/" WITNESS_REPORT_FILE, remains.folder), "");
    expect_untouched(&remains, id, WITNESS_REPORT_FILE " is empty");

    remains.whole.data[end_of_line(&remains, 2) + 40] ^= 1;
    harness_write(remains.log, buffer_string(&remains.whole));
    expect_untouched(&remains, id, "line 3");

    assert_int_equal(setenv("RVM_HOME", harness_scratch(), 1), 0);
    expect_untouched(&remains, id, "line 1");

    assert_int_equal(truncate(remains.log, (off_t)end_of_line(&remains, 1) - 1), 0);
    expect_untouched(&remains, id, "never ran");
    assert_int_equal(error.system_code, ENODATA);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_whole_line_is_kept_and_a_torn_one_is_accounted_for),
        cmocka_unit_test(a_run_that_wrote_its_exit_keeps_it_even_after_a_rotation),
        cmocka_unit_test(nothing_is_signed_over_what_does_not_check),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
