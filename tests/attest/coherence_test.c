/* A host that signs a launch.json or a policy other than the one that its report measured. */
#include "attest/audit.h"
#include "attest/coherence.h"
#include "tests/attest/sample.h"
#include "tests/harness.h"

#define OTHER "sha256:0000000000000000000000000000000000000000000000000000000000000001"

static cJSON *part_of(cJSON *whole, const char *name)
{
    return name ? cJSON_GetObjectItemCaseSensitive(whole, name) : whole;
}

static void each_part_must_be_the_one_that_was_measured(void **state)
{
    (void)state;
    static const struct {
        bool in_receipt;
        const char *part;
        const char *member;
        const char *problem;
    } forgeries[] = {
        {false, "entry", "workdir", "its entry is not"},
        {false, "machine", "backend", "its machine is not"},
        {false, "grants", "quotas", "its grants is not"},
        {false, NULL, "kernel", "its kernel is not"},
        {false, "measurements", "base", "its measurements are not"},
        {true, NULL, "policy_digest", "its policy is not the launch receipt's"},
        {true, NULL, "agent", "its agent is not the launch receipt's"},
        {true, NULL, "waived", "its waived is not the launch receipt's"},
        {true, "attachments", "policy/policy.cedar", "its policy files are not"},
        {true, "attachments", "policy/decoy.cedar", "its policy files are not"},
    };
    struct error error;
    struct signing_key key;
    key_generate(&key);
    const char *folder = harness_scratch();
    AUTO_AUDIT struct audit audit = {0};
    assert_ok(sample_run(folder, &key, &error), &error);
    assert_ok(audit_folder(folder, &(struct audit_options){.keys = KEY_LIST_OF(&key.public_key)},
                           &audit, &error),
              &error);
    assert_non_null(audit.description);

    for (size_t i = 0; i < COUNT_OF(forgeries); i++) {
        AUTO_JSON cJSON *launch = json_copy_object(audit.launch);
        AUTO_JSON cJSON *description = json_copy_object(audit.description);
        json_add_string(part_of(forgeries[i].in_receipt ? launch : description, forgeries[i].part),
                        forgeries[i].member, OTHER);
        assert_false(coherence_check_receipt(audit.claims, launch, &error) &&
                     coherence_check(audit.claims, launch, description, &error));
        assert_contains(error.text, forgeries[i].problem);
    }
    json_add_string(audit.claims, "sandbox_backend", "qemu-tcg");
    assert_false(coherence_check(audit.claims, audit.launch, audit.description, &error));
    assert_contains(error.text, "its backend is not");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_part_must_be_the_one_that_was_measured),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
