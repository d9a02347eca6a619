/* The verifier, against changed bytes and against what the key's own holder could sign. */
#include "attest/audit.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "attest/checkpoint.h"
#include "attest/receipt.h"
#include "crypto/merkle.h"
#include "support/file.h"
#include "tests/attest/sample.h"
#include "tests/harness.h"

static struct signing_key key;
static struct signing_key second_key; /* also trusted */
static struct error error;

static const char *new_run(void)
{
    const char *folder = harness_scratch();
    assert_ok(sample_run(folder, &key, &error), &error);
    return folder;
}

static struct buffer load(const char *folder, const char *name)
{
    struct buffer bytes = {0};
    assert_ok(folder_read(folder, name, MIB, &bytes, &error), &error);
    return bytes;
}

static void save(const char *folder, const char *name, struct span bytes)
{
    AUTO_FREE char *path = string_format("%s/%s", folder, name);
    unlink(path);
    FILE *file = fopen(path, "we");
    assert_non_null(file);
    assert_int_equal(fwrite(bytes.data, 1, bytes.length, file), bytes.length);
    assert_int_equal(fclose(file), 0);
}

static void expect(const char *folder, enum finding finding, uint64_t line, const char *problem)
{
    struct public_key trusted[] = {second_key.public_key, key.public_key};
    struct audit_options options = {
        .keys = &(struct key_list){.keys = trusted, .count = COUNT_OF(trusted)}};
    AUTO_AUDIT struct audit audit = {0};
    enum finding found = finding_of(audit_folder(folder, &options, &audit, &error), &error);
    if (finding != FINDING_VALID)
        assert_contains(error.text, problem);
    assert_int_equal(found, finding);
    assert_int_equal(audit.line, line);
}

/* Changes each byte of a file in turn, by a bit that the seed picks. */
static void flip_each_byte(const char *folder, const char *name, bool names_lines)
{
    uint64_t seed = 1;
    uint64_t line = names_lines;
    AUTO_BUFFER struct buffer bytes = load(folder, name);
    for (size_t i = 0; i < bytes.length; i++) {
        uint8_t original = bytes.data[i];
        bytes.data[i] ^= 1 << harness_random(&seed) % 8;
        save(folder, name, buffer_span(&bytes));
        expect(folder, FINDING_INVALID, line, name);
        bytes.data[i] = original;
        line += names_lines && original == '\n';
    }
    save(folder, name, buffer_span(&bytes));
    expect(folder, FINDING_VALID, 0, NULL);
}

static void any_changed_byte_of_the_log_is_invalid_at_its_line(void **state)
{
    (void)state;
    const char *folder = harness_scratch();
    assert_ok(sample_refusal(folder, &key, &error), &error);
    flip_each_byte(folder, WITNESS_RECEIPTS_FILE, true);
}

static void any_changed_byte_of_the_checkpoint_is_invalid(void **state)
{
    (void)state;
    flip_each_byte(new_run(), WITNESS_CHECKPOINT_FILE, false);
}

static void any_changed_byte_of_a_report_is_invalid(void **state)
{
    (void)state;
    uint64_t seed = 2;
    struct key_list keys = *KEY_LIST_OF(&key.public_key);
    AUTO_BUFFER struct buffer token = load(new_run(), WITNESS_REPORT_FILE);
    AUTO_JSON cJSON *claims =
        report_verify(buffer_span(&token), &keys, &(struct public_key){0}, &error);
    assert_true(json_string_is(claims, "eat_nonce", SAMPLE_NONCE));
    for (size_t i = 0; i < token.length; i++) {
        uint8_t bit = 1 << harness_random(&seed) % 8;
        token.data[i] ^= bit;
        assert_null(report_verify(buffer_span(&token), &keys, &(struct public_key){0}, &error));
        assert_int_equal(finding_of(false, &error), FINDING_INVALID);
        token.data[i] ^= bit;
        assert_null(report_verify(span_of(token.data, i), &keys, &(struct public_key){0}, &error));
    }
}

static void a_log_cut_anywhere_is_invalid_or_without_a_checkpoint_undecidable(void **state)
{
    (void)state;
    const char *closed = new_run();
    const char *open = harness_scratch();
    AUTO_BUFFER struct buffer log = load(closed, WITNESS_RECEIPTS_FILE);
    uint64_t line = 1;
    for (size_t length = 0; length < log.length; length++) {
        bool at_an_edge = length == 0 || log.data[length] == '\n' || log.data[length - 1] == '\n';
        if (at_an_edge || length % 97 == 0) {
            save(closed, WITNESS_RECEIPTS_FILE, span_of(log.data, length));
            expect(closed, FINDING_INVALID, line, "missing or cut short");
            save(open, WITNESS_RECEIPTS_FILE, span_of(log.data, length));
            expect(open, FINDING_UNDECIDABLE, line, "line");
        }
        line += log.data[length] == '\n';
    }
}

struct forgery {
    uint64_t line;
    const char *member;
    const char *value; /* JSON; NULL has the second key sign the line instead */
    const char *problem;
    uint64_t line_at_fault;
};

/* Rewrites one member, and signs and links everything again, as only the key's holder could. */
static void forge(const char *folder, const struct forgery *forgery, bool with_checkpoint)
{
    AUTO_BUFFER struct buffer old = load(folder, WITNESS_RECEIPTS_FILE);
    AUTO_BUFFER struct buffer log = {0};
    AUTO_FREE char *origin = NULL;
    struct merkle tree = {0};
    struct digest last = {0};
    for (struct reader lines = reader_of(buffer_span(&old)); !reader_done(&lines);) {
        AUTO_JSON cJSON *payload = receipt_peek(reader_until(&lines, '\n'), &error);
        if (origin)
            cJSON_SetValuestring(cJSON_GetObjectItem(payload, "previousReceiptHash"),
                                 digest_name(&last).text);
        else
            origin = checkpoint_origin(json_get_string(payload, "partition"));
        bool chosen = tree.size + 1 == forgery->line;
        const struct signing_key *signer = chosen && !forgery->value ? &second_key : &key;
        struct key_text issuer = key_issuer_id(&signer->public_key);
        if (chosen) {
            cJSON_DeleteItemFromObject(payload, forgery->member);
            json_add(payload, forgery->member,
                     forgery->value ? cJSON_Parse(forgery->value)
                                    : cJSON_CreateString(issuer.text));
        }
        AUTO_BUFFER struct buffer line = {0};
        receipt_put(&line, payload, signer, issuer.text);
        last = digest_of(buffer_span(&line));
        merkle_add(&tree, buffer_span(&line));
        buffer_put_format(&log, "%s\n", buffer_string(&line));
    }
    save(folder, WITNESS_RECEIPTS_FILE, buffer_span(&log));
    AUTO_BUFFER struct buffer note = {0};
    checkpoint_put(&note, origin, &(struct checkpoint){tree.size, merkle_root(&tree)}, &key);
    if (with_checkpoint)
        save(folder, WITNESS_CHECKPOINT_FILE, buffer_span(&note));
}

static void well_signed_receipts_must_still_be_one_run(void **state)
{
    (void)state;
    static const struct forgery forgeries[] = {
        {3, "partition", "\"another\"", "its partition is not", 3},
        {3, "artifact", "null", "its artifact is not", 3},
        {3, "sandbox_backend", "\"none\"", "its sandbox_backend is not", 3},
        {3, "policy_digest", "\"sha256:00\"", "no receipt announces", 3},
        {3, "policy_digest", "null", "no receipt announces", 3},
        {3, "issuer_id", NULL, "its signer is not", 3},
        {3, "issuer_id", "\"someone\"", "its kid is not", 3},
        {3, "seq", "7", "seq 7 where 2 belongs", 3},
        {3, "previousReceiptHash", "\"\"", "previousReceiptHash", 3},
        {1, "previousReceiptHash", "null", "previousReceiptHash", 1},
        {3, "decision_seq", "2", "no earlier receipt", 3},
        {3, "type", "\"rvm:lifecycle\"", "no event", 3},
        {3, "type", "null", "no type", 3},
        {1, "type", "\"rvm:decision\"", "begins with a launch", 1},
        {3, "type", "\"rvm:launch\"", "second launch", 3},
        {3, "type", "\"rvm:exit\"", "follows the exit", 4},
        {1, "decision", "\"deny\"", "follows a refused launch", 2},
        {1, "launch_digest", "\"sha256:00\"", "its launch_digest is not", 0},
    };
    for (size_t i = 0; i < COUNT_OF(forgeries); i++) {
        const char *folder = new_run();
        forge(folder, &forgeries[i], true);
        expect(folder, FINDING_INVALID, forgeries[i].line_at_fault, forgeries[i].problem);
    }
}

static const char *new_run_with_a_second_policy(void)
{
    const char *folder = harness_scratch();
    struct witness_file file = {"policy.cedar", span_of_string("// second\n")};
    struct digest digest = digest_of(file.bytes);
    struct exit_receipt exit = sample_exit();
    AUTO_WITNESS struct witness *witness = sample_launch(folder, &key, WITNESS_SYNC_GROUP, &error);
    assert_ok(witness && witness_replace_policy(witness, &digest, &file, 1, &error) &&
                  witness_exit(witness, &exit, &error),
              &error);
    return folder;
}

static void a_policy_changes_only_as_its_receipt_says(void **state)
{
    (void)state;
    static const struct forgery forgeries[] = {
        {2, "event", "\"quota_changed\"", "no receipt announces", 2},
        {2, "type", "\"rvm:decision\"", "no receipt announces", 2},
        {2, "previous_policy_digest", "\"sha256:00\"", "not the one in force", 2},
        {2, "policy_digest", "\"sha256:00\"", "no receipt announces", 3},
        {2, "attachments", "{}", "1-policy.cedar was added later", 0},
    };
    expect(new_run_with_a_second_policy(), FINDING_VALID, 0, NULL);
    for (size_t i = 0; i < COUNT_OF(forgeries); i++) {
        const char *folder = new_run_with_a_second_policy();
        forge(folder, &forgeries[i], true);
        expect(folder, FINDING_INVALID, forgeries[i].line_at_fault, forgeries[i].problem);
    }
}

static void only_the_checkpoint_exposes_a_log_that_its_signer_rewrote(void **state)
{
    (void)state;
    const struct forgery forgery = {.line = 4, .member = "resource", .value = "\"/w/harmless\""};
    const char *folder = new_run();
    forge(folder, &forgery, false);
    expect(folder, FINDING_INVALID, 0, "rewritten");
    forge(folder, &forgery, true);
    expect(folder, FINDING_VALID, 0, NULL);
}

static void a_later_version_and_a_log_without_an_exit_are_undecidable(void **state)
{
    (void)state;
    const char *folder = new_run();
    forge(folder, &(struct forgery){.line = 1, .member = "log_version", .value = "2"}, true);
    expect(folder, FINDING_UNDECIDABLE, 1, "newer rvm");
    folder = new_run();
    forge(folder, &(struct forgery){.line = 6, .member = "type", .value = "\"rvm:other\""}, true);
    expect(folder, FINDING_UNDECIDABLE, 7, "before its exit receipt");
}

static void a_cosigned_checkpoint_is_valid(void **state)
{
    (void)state;
    const char *folder = new_run();
    AUTO_BUFFER struct buffer note = load(folder, WITNESS_CHECKPOINT_FILE);
    buffer_put_string(&note, "\u2014 witness.example/w1 AAAAAAAAAAAA\n");
    save(folder, WITNESS_CHECKPOINT_FILE, buffer_span(&note));
    expect(folder, FINDING_VALID, 0, NULL);
}

static void an_endless_line_or_a_pipe_in_the_folder_is_not_waited_for(void **state)
{
    (void)state;
    const char *folder = new_run();
    const char *log = harness_path("%s/" WITNESS_RECEIPTS_FILE, folder);
    assert_int_equal(truncate(log, 64 * GIB), 0);
    expect(folder, FINDING_INVALID, SAMPLE_RECEIPTS + 1, "longer than a receipt");
    assert_int_equal(unlink(log) | mkfifo(log, 0600), 0);
    expect(folder, FINDING_UNDECIDABLE, 0, "not a regular file");
}

static void a_nonce_is_text_of_8_to_88_bytes_and_random_by_default(void **state)
{
    (void)state;
    assert_false(report_check_nonce("1234567", &error));
    assert_true(report_check_nonce("12345678", &error));
    assert_true(report_check_nonce(harness_path("%088d", 0), &error));
    assert_false(report_check_nonce(harness_path("%089d", 0), &error));
    assert_false(report_check_nonce("12345678\xff", &error));

    struct launch_claims claims = sample_claims();
    claims.nonce = NULL;
    const char *nonces[2];
    for (size_t i = 0; i < COUNT_OF(nonces); i++) {
        AUTO_BUFFER struct buffer token = {0};
        AUTO_JSON cJSON *body = report_new_claims(&claims, "id", "kvm", &key.public_key);
        report_put(&token, body, &key);
        AUTO_JSON cJSON *found = report_verify(buffer_span(&token), KEY_LIST_OF(&key.public_key),
                                               &(struct public_key){0}, &error);
        nonces[i] = harness_path("%s", json_get_string(found, "eat_nonce"));
        assert_ok(report_check_nonce(nonces[i], &error), &error);
    }
    assert_string_not_equal(nonces[0], nonces[1]);
}

static void each_measurement_changes_the_launch_digest(void **state)
{
    (void)state;
    struct launch_claims claims = sample_claims();
    struct digest before = measure_launch(&claims.measurements);
    for (enum measured part = 0; part < MEASURE_COUNT; part++) {
        struct measurements changed = claims.measurements;
        changed.of[part].bytes[DIGEST_SIZE - 1] ^= 1;
        struct digest after = measure_launch(&changed);
        assert_false(digest_equal(&before, &after));
    }
}

static void a_report_with_a_condition_that_is_not_checked_is_not_accepted(void **state)
{
    (void)state;
    static const char *const conditions[] = {"exp", "nbf", "aud"};
    struct launch_claims claims = sample_claims();
    for (size_t i = 0; i < COUNT_OF(conditions); i++) {
        AUTO_BUFFER struct buffer token = {0};
        AUTO_JSON cJSON *body = report_new_claims(&claims, "id", "kvm", &key.public_key);
        json_add_u64(body, conditions[i], 1);
        report_put(&token, body, &key);
        assert_null(report_verify(buffer_span(&token), KEY_LIST_OF(&key.public_key),
                                  &(struct public_key){0}, &error));
        assert_contains(error.text, conditions[i]);
    }
}

int main(void)
{
    key_from_seed(&key, (uint8_t[KEY_SEED_SIZE]){1});
    key_from_seed(&second_key, (uint8_t[KEY_SEED_SIZE]){2});
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_changed_byte_of_the_log_is_invalid_at_its_line),
        cmocka_unit_test(any_changed_byte_of_the_checkpoint_is_invalid),
        cmocka_unit_test(any_changed_byte_of_a_report_is_invalid),
        cmocka_unit_test(a_log_cut_anywhere_is_invalid_or_without_a_checkpoint_undecidable),
        cmocka_unit_test(well_signed_receipts_must_still_be_one_run),
        cmocka_unit_test(a_policy_changes_only_as_its_receipt_says),
        cmocka_unit_test(only_the_checkpoint_exposes_a_log_that_its_signer_rewrote),
        cmocka_unit_test(a_later_version_and_a_log_without_an_exit_are_undecidable),
        cmocka_unit_test(a_cosigned_checkpoint_is_valid),
        cmocka_unit_test(an_endless_line_or_a_pipe_in_the_folder_is_not_waited_for),
        cmocka_unit_test(a_nonce_is_text_of_8_to_88_bytes_and_random_by_default),
        cmocka_unit_test(each_measurement_changes_the_launch_digest),
        cmocka_unit_test(a_report_with_a_condition_that_is_not_checked_is_not_accepted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
