#include "tests/attest/sample.h"

/*
 * A line break, a terminal's escape, a C1 control, a bidi override, and a byte that is not UTF-8.
 */
#define HOSTILE_NAME "/w/caf\u00e9 \U0001f600\n\x1b[2J\xc2\x9b\xe2\x80\xae\xff\"  check=none"

bool sample_joins_host_log;

#define POLICY_TEXT "// none\n"

static cJSON *describe(struct measurements *measurements)
{
    cJSON *description = json_new_object();
    json_add_string(json_add_object(description, "entry"), "workdir", "/");
    json_add_string(json_add_object(description, "machine"), "backend", "kvm");
    json_add_array(json_add_object(description, "grants"), "capabilities");
    json_add_string(json_add_array(description, "policy"), NULL, "policy.cedar");
    for (enum measured part = 0; part < MEASURE_COUNT; part++) {
        const cJSON *described = json_get(description, measure_name(part));
        if (part != MEASURE_BASE)
            measurements->of[part] =
                described ? measure_json(described) : digest_of(span_of_string(measure_name(part)));
    }
    AUTO_JSON cJSON *files = json_new_array();
    struct digest policy = digest_of(span_of_string(POLICY_TEXT));
    measure_add_policy_file(files, "policy.cedar", &policy);
    measurements->of[MEASURE_POLICY] = measure_policy(files);
    json_add(description, "measurements", measure_to_json(measurements));
    return description;
}

struct launch_claims sample_claims(void)
{
    struct launch_claims claims = {
        .nonce = SAMPLE_NONCE, .virtualization = "svm", .origin = "boot"};
    cJSON_Delete(describe(&claims.measurements));
    return claims;
}

struct exit_receipt sample_exit(void)
{
    return (struct exit_receipt){
        .status = "exited",
        .stdin_sha256 = digest_of(span_of_string("")),
        .stdout_sha256 = digest_of(span_of_string(SAMPLE_STDOUT)),
        .stderr_sha256 = digest_of(span_of_string("")),
    };
}

struct witness *sample_open(const char *folder, const struct signing_key *key,
                            enum witness_sync sync, struct error *error)
{
    struct partition_id partition = witness_new_partition_id();
    struct witness *witness =
        witness_open(&(struct witness_options){folder, key, partition.text, "kvm", sync}, error);
    if (witness && sample_joins_host_log)
        witness_join_host_log(witness);
    return witness;
}

struct witness *sample_launch(const char *folder, const struct signing_key *key,
                              enum witness_sync sync, struct error *error)
{
    AUTO_WITNESS struct witness *witness = sample_open(folder, key, sync, error);
    struct launch_claims claims = sample_claims();
    AUTO_JSON cJSON *description = describe(&claims.measurements);
    AUTO_BUFFER struct buffer text = {0};
    json_put_readable(&text, description);
    bool launched =
        witness && witness_attach(witness, "launch.json", buffer_span(&text), error) &&
        witness_attach(witness, "policy/policy.cedar", span_of_string(POLICY_TEXT), error) &&
        witness_launch(witness, &claims, NULL, error);
    return launched ? TAKE(witness) : NULL;
}

static bool refuse_read(struct witness *witness, const char *path, struct error *error)
{
    struct decision_receipt decision = {"fs.read", span_of_string(path), "deny",
                                        "policy",  "forbidden",          NULL};
    return witness_decision(witness, &decision, NULL, error);
}

bool sample_run(const char *folder, const struct signing_key *key, struct error *error)
{
    struct decision_receipt read = {
        .tool_name = "fs.read", .resource = span_of_string("/w/notes.txt"), .decision = "allow"};
    AUTO_JSON cJSON *counts = json_new_object();
    json_add_u64(counts, "read_bytes", UINT64_MAX);
    witness_add_salted(counts, "body", span_of_string("notes"));
    struct exit_receipt exit = sample_exit();

    uint64_t seq;
    AUTO_WITNESS struct witness *witness = sample_launch(folder, key, WITNESS_SYNC_GROUP, error);
    return witness && witness_decision(witness, &read, &seq, error) &&
           witness_outcome(witness, seq, counts, error) && refuse_read(witness, "/w/.env", error) &&
           refuse_read(witness, HOSTILE_NAME, error) && witness_exit(witness, &exit, error);
}

bool sample_refusal(const char *folder, const struct signing_key *key, struct error *error)
{
    struct refusal refusal = {.reason = "not_found", .message = "cannot open a.rvf"};
    AUTO_WITNESS struct witness *witness = sample_open(folder, key, WITNESS_SYNC_GROUP, error);
    return witness && witness_refuse(witness, &refusal, error);
}
