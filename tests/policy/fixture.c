#include "tests/policy/fixture.h"

#include "support/file.h"

void fixture_release(struct fixture *fixture)
{
    gate_release(&fixture->gate);
    policy_set_release(&fixture->policies);
    grants_release(&fixture->grants);
}

static void add_policy(struct fixture *fixture, enum policy_author author, const char *text)
{
    struct error error;
    if (text)
        assert_ok(policy_set_add(&fixture->policies, author, "test", span_of_string(text), &error),
                  &error);
}

void fixture_open(struct fixture *fixture, struct fixture_options options)
{
    struct error error;
    const char *folder = harness_path("%s/%s", harness_scratch(), options.host_folder ?: "work");
    assert_ok(file_make_folders(folder, 0700, &error), &error);
    const char *grant =
        harness_path("filesystem=%s:/workspace:%s", folder, options.read_only ? "ro" : "rw");
    assert_ok(grants_add(&fixture->grants, grant, &error), &error);

    assert_ok(
        policy_set_add_packs(&fixture->policies, &options.no_pack, options.no_pack != NULL, &error),
        &error);
    add_policy(fixture, POLICY_OPERATOR, options.policy);
    add_policy(fixture, POLICY_PUBLISHER, options.publisher);

    fixture->gate = (struct gate){
        .agent = {digest_of(span_of_string("abc")), "tidy", "1.2.0", "ed25519:0a"},
        .launch = digest_of(span_of_string("this launch")),
        .grants = &fixture->grants,
        .policies = &fixture->policies,
        .quotas = quotas_default(),
    };
    if (options.quota)
        assert_ok(quotas_set(&fixture->gate.quotas, options.quota, &error), &error);
    gate_open(&fixture->gate);
}

struct request fixture_request(const struct fixture *fixture, enum action action, const char *path)
{
    return (struct request){
        .capability = gate_find(&fixture->gate, CLASS_FILESYSTEM, span_of_string("/workspace")),
        .action = action,
        .file = {.path = span_of_string(path), .kind = FILE_KIND_REGULAR, .links = 1},
    };
}

const char *fixture_describe(struct decision decision)
{
    const char *check = check_name(decision.check);
    return harness_path("%s %s%s%s%s%s", verdict_name(decision.verdict), check ?: "",
                        check ? " " : "", reason_name(decision.reason), decision.rule ? " " : "",
                        decision.rule ?: "");
}

const char *fixture_decide(const struct fixture *fixture, struct request request)
{
    return fixture_describe(gate_decide(&fixture->gate, &request, 1, NOW));
}

const char *fixture_ask(const struct fixture *fixture, enum action action, const char *path)
{
    return fixture_decide(fixture, fixture_request(fixture, action, path));
}
