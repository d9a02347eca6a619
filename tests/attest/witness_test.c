/* The writer: what it refuses, what it bounds, and when it syncs. */
#include <errno.h>
#include <linux/magic.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "attest/audit.h"
#include "attest/receipt.h"
#include "support/file.h"
#include "support/text.h"
#include "tests/attest/sample.h"
#include "tests/harness.h"

static struct signing_key key;
static struct error error;

/* Stands between the log and the real fdatasync. */
static struct {
    _Atomic off_t synced_size;
    atomic_int failure;
    atomic_bool held;
    sem_t entered; /* posted by a sync that is held, which then waits for `resume` */
    sem_t resume;
} disk;

int __real_fdatasync(int fd);
int __wrap_fdatasync(int fd)
{
    struct stat status;
    INVARIANT(fstat(fd, &status) == 0);
    if (atomic_exchange(&disk.held, false)) {
        sem_post(&disk.entered);
        sem_wait(&disk.resume);
    }
    errno = atomic_exchange(&disk.failure, 0);
    if (errno || __real_fdatasync(fd) < 0)
        return -1;
    disk.synced_size = status.st_size;
    return 0;
}

static const char *scratch_on_disk(void)
{
    struct statfs filesystem;
    const char *folder = harness_scratch();
    assert_int_equal(statfs(folder, &filesystem), 0);
    if (filesystem.f_type == TMPFS_MAGIC) {
        print_message("the scratch folder is on tmpfs, which has no disk to sync\n");
        skip();
    }
    return folder;
}

static struct witness *launch(const char *folder, enum witness_sync sync)
{
    struct witness *witness = sample_launch(folder, &key, sync, &error);
    assert_ok(witness != NULL, &error);
    return witness;
}

static bool decide(struct witness *witness, struct span resource, const cJSON *details)
{
    struct decision_receipt decision = {"fs.read", resource, "allow", NULL, NULL, details};
    return witness_decision(witness, &decision, NULL, &error);
}

static bool allow(struct witness *witness)
{
    return decide(witness, span_of_string("/w/a"), NULL);
}

static bool finish(struct witness *witness)
{
    struct exit_receipt exit = sample_exit();
    return witness_exit(witness, &exit, &error);
}

static off_t log_size(const char *folder)
{
    struct stat status;
    assert_int_equal(stat(harness_path("%s/receipts.jsonl", folder), &status), 0);
    return status.st_size;
}

static void assert_audit(const char *folder, enum finding finding, uint64_t receipts)
{
    AUTO_AUDIT struct audit audit = {0};
    struct audit_options options = {.keys = KEY_LIST_OF(&key.public_key)};
    assert_int_equal(finding_of(audit_folder(folder, &options, &audit, &error), &error), finding);
    assert_int_equal(audit.receipts, receipts);
}

static void the_folder_must_be_new_or_empty(void **state)
{
    (void)state;
    const char *folder = harness_path("%s/deep/er", harness_scratch());
    assert_ok(sample_run(folder, &key, &error), &error);
    assert_false(sample_run(folder, &key, &error));
    assert_contains(error.text, "is not empty");
    assert_audit(folder, FINDING_VALID, SAMPLE_RECEIPTS);

    folder = harness_scratch();
    harness_write(harness_path("%s/.hidden", folder), "");
    assert_false(sample_run(folder, &key, &error));
    assert_false(sample_run(harness_path("%s/.hidden", folder), &key, &error));
    assert_false(folder_has(folder, WITNESS_RECEIPTS_FILE));
}

static void a_receipt_is_in_the_file_when_its_call_returns(void **state)
{
    (void)state;
    const char *folder = harness_scratch();
    AUTO_WITNESS struct witness *witness = launch(folder, WITNESS_SYNC_GROUP);
    struct decision_receipt decision = {.tool_name = "fs.list", .decision = "allow"};
    for (uint64_t expected = 1; expected < 4; expected++) {
        uint64_t seq;
        assert_ok(witness_decision(witness, &decision, &seq, &error), &error);
        assert_int_equal(seq, expected);
        assert_audit(folder, FINDING_UNDECIDABLE, expected + 1);
    }
    assert_ok(finish(witness), &error);
    assert_false(allow(witness));
    assert_audit(folder, FINDING_VALID, 5);
}

static void two_names_of_any_bytes_and_length_fit_a_line(void **state)
{
    (void)state;
    static uint8_t name[WITNESS_MAX_NAME * 20];
    static const uint8_t worst[] = {0x00, 0x01, '"', '\\', 0xff};
    const char *folder = harness_scratch();
    AUTO_WITNESS struct witness *witness = launch(folder, WITNESS_SYNC_GROUP);
    for (size_t i = 0; i < COUNT_OF(worst); i++) {
        memset(name, worst[i], sizeof name);
        AUTO_JSON cJSON *details = json_new_object();
        witness_add_name(details, "target", span_of(name, sizeof name));
        struct digest whole = digest_of(span_of(name, sizeof name));
        assert_true(json_string_is(details, "target_sha256", digest_hex(&whole).text));
        assert_ok(decide(witness, span_of(name, WITNESS_MAX_NAME), details), &error);
    }
    assert_ok(finish(witness), &error);
    assert_audit(folder, FINDING_VALID, COUNT_OF(worst) + 2);
}

static void a_receipt_too_long_for_a_line_is_refused_and_the_chain_holds(void **state)
{
    (void)state;
    static char filler[RECEIPT_MAX_LINE];
    memset(filler, 'a', sizeof filler);
    AUTO_JSON cJSON *details = json_new_object();
    json_add_bytes(details, "filler", span_of(filler, sizeof filler));
    const char *folder = harness_scratch();
    AUTO_WITNESS struct witness *witness = launch(folder, WITNESS_SYNC_GROUP);
    assert_false(decide(witness, span_of_string("/w/a"), details));
    assert_ok(finish(witness), &error);
    assert_audit(folder, FINDING_VALID, 2);
}

static void a_salted_digest_is_checkable_and_never_repeats(void **state)
{
    (void)state;
    AUTO_JSON cJSON *members = json_new_object();
    witness_add_salted(members, "one", span_of_string("secret"));
    witness_add_salted(members, "two", span_of_string("secret"));
    const cJSON *one = json_get(members, "one");
    assert_false(
        json_string_is(json_get(members, "two"), "sha256", json_get_string(one, "sha256")));

    uint8_t salt[16];
    assert_true(text_from_hex(span_of_string(json_get_string(one, "salt")), salt, sizeof salt));
    AUTO_BUFFER struct buffer input = {0};
    buffer_put(&input, span_of(salt, sizeof salt));
    buffer_put_string(&input, "secret");
    struct digest digest = digest_of(buffer_span(&input));
    assert_true(json_string_is(one, "sha256", digest_hex(&digest).text));
}

static void an_attachment_stays_in_the_folder_and_replaces_nothing(void **state)
{
    (void)state;
    const char *folder = harness_path("%s/run", harness_scratch());
    AUTO_WITNESS struct witness *witness = sample_open(folder, &key, WITNESS_SYNC_GROUP, &error);
    assert_ok(witness, &error);
    struct span text = span_of_string("text");
    assert_ok(witness_attach(witness, "policy/a.cedar", text, &error), &error);
    assert_ok(witness_attach(witness, "policy/b.cedar", text, &error), &error);
    AUTO_BUFFER struct buffer stored = {0};
    assert_ok(folder_read(folder, "policy/a.cedar", KIB, &stored, &error), &error);
    assert_true(span_equal(buffer_span(&stored), text));

    static const char *const refused[] = {"../out", "policy/../../out", "", WITNESS_RECEIPTS_FILE};
    for (size_t i = 0; i < COUNT_OF(refused); i++)
        assert_false(witness_attach(witness, refused[i], text, &error));
    assert_false(witness_attach(witness, harness_path("%s/../out", folder), text, &error));
    assert_false(folder_has(folder, "../out"));
    assert_false(witness_attach(witness, "policy/a.cedar", text, &error));

    struct launch_claims claims = sample_claims();
    assert_ok(witness_launch(witness, &claims, NULL, &error), &error);
    assert_false(witness_attach(witness, "policy/late.cedar", text, &error));
    assert_ok(finish(witness), &error);
    assert_audit(folder, FINDING_VALID, 2);
}

static void after_a_failed_write_nothing_more_is_written(void **state)
{
    (void)state;
    const char *folder = harness_scratch();
    AUTO_WITNESS struct witness *witness = launch(folder, WITNESS_SYNC_GROUP);
    off_t before = log_size(folder);
    struct rlimit usual;
    assert_int_equal(getrlimit(RLIMIT_FSIZE, &usual), 0);
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){before + 100, usual.rlim_max});
    bool allowed = allow(witness);
    setrlimit(RLIMIT_FSIZE, &usual);

    assert_false(allowed);
    assert_false(allow(witness));
    assert_false(witness_sync(witness, &error));
    assert_false(finish(witness));
    assert_int_equal(error.system_code, EFBIG);
    assert_int_equal(log_size(folder), before);
    assert_audit(folder, FINDING_UNDECIDABLE, 1);
}

static void a_group_is_synced_unasked_and_a_slow_disk_holds_up_no_receipt(void **state)
{
    (void)state;
    const char *folder = scratch_on_disk();
    disk.held = true;
    AUTO_WITNESS struct witness *witness = launch(folder, WITNESS_SYNC_GROUP);
    sem_wait(&disk.entered);
    assert_ok(allow(witness) && allow(witness), &error);
    sem_post(&disk.resume);
    assert_ok(witness_sync(witness, &error), &error);
    assert_int_equal(disk.synced_size, log_size(folder));
    assert_ok(finish(witness), &error);
    assert_int_equal(disk.synced_size, log_size(folder));
}

static void sync_every_waits_for_each_receipt(void **state)
{
    (void)state;
    const char *folder = scratch_on_disk();
    AUTO_WITNESS struct witness *witness = launch(folder, WITNESS_SYNC_EVERY);
    assert_int_equal(disk.synced_size, log_size(folder));
    assert_ok(allow(witness), &error);
    assert_int_equal(disk.synced_size, log_size(folder));
}

static void a_sync_that_failed_in_the_background_stops_the_log(void **state)
{
    (void)state;
    const char *folder = scratch_on_disk();
    disk.held = true;
    AUTO_WITNESS struct witness *witness = launch(folder, WITNESS_SYNC_GROUP);
    sem_wait(&disk.entered);
    disk.failure = EIO;
    sem_post(&disk.resume);
    assert_false(witness_sync(witness, &error));
    assert_false(allow(witness));
    assert_false(finish(witness));
    assert_int_equal(error.system_code, EIO);
    assert_audit(folder, FINDING_UNDECIDABLE, 1);
}

static void no_checkpoint_appears_over_receipts_that_were_not_synced(void **state)
{
    (void)state;
    const char *folder = scratch_on_disk();
    AUTO_WITNESS struct witness *witness = launch(folder, WITNESS_SYNC_EVERY);
    disk.failure = EIO;
    assert_false(finish(witness));
    assert_false(folder_has(folder, WITNESS_CHECKPOINT_FILE));
}

int main(void)
{
    key_from_seed(&key, (uint8_t[KEY_SEED_SIZE]){1});
    sem_init(&disk.entered, 0, 0);
    sem_init(&disk.resume, 0, 0);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_folder_must_be_new_or_empty),
        cmocka_unit_test(a_receipt_is_in_the_file_when_its_call_returns),
        cmocka_unit_test(two_names_of_any_bytes_and_length_fit_a_line),
        cmocka_unit_test(a_receipt_too_long_for_a_line_is_refused_and_the_chain_holds),
        cmocka_unit_test(a_salted_digest_is_checkable_and_never_repeats),
        cmocka_unit_test(an_attachment_stays_in_the_folder_and_replaces_nothing),
        cmocka_unit_test(after_a_failed_write_nothing_more_is_written),
        cmocka_unit_test(a_group_is_synced_unasked_and_a_slow_disk_holds_up_no_receipt),
        cmocka_unit_test(sync_every_waits_for_each_receipt),
        cmocka_unit_test(a_sync_that_failed_in_the_background_stops_the_log),
        cmocka_unit_test(no_checkpoint_appears_over_receipts_that_were_not_synced),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
