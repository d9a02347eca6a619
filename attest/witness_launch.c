/* How a run's log begins, and the reports that tell of that launch. */
#include "attest/host_log/entry.h"
#include "attest/host_log/journal.h"
#include "attest/receipt.h"
#include "attest/tpm/client.h"
#include "attest/witness_state.h"
#include "crypto/base64.h"

static bool check_unlaunched(const struct witness *witness, struct error *error)
{
    return witness->tree.size == 0 ||
           fail(error, ERROR_INTERNAL, "the witness log has its launch receipt already");
}

bool witness_attach(struct witness *witness, const char *name, struct span bytes,
                    struct error *error)
{
    if (!check_unlaunched(witness, error) || !store_add_note(&witness->store, name, bytes, error))
        return false;
    struct digest digest = digest_of(bytes);
    json_add_string(witness->attachments, name, digest_name(&digest).text);
    return true;
}

/* Before the receipt, so that no agent runs without it. */
static bool journal_launch(struct witness *witness, cJSON *payload, struct error *error)
{
    if (!witness->in_host_log)
        return true;
    witness_add_run_members(witness, payload);
    AUTO_JSON cJSON *entry = host_entry_of_launch(payload);
    if (journal_add(entry, error))
        return true;
    /* The launch is refused now, and that should still leave its receipts. */
    witness->in_host_log = false;
    return json_string_is(payload, "decision", "deny");
}

static bool append_launch(struct witness *witness, const struct digest *artifact,
                          const struct digest *policy, cJSON *payload, struct span report,
                          struct error *error)
{
    witness_set_digest(&witness->artifact, artifact);
    witness_set_digest(&witness->policy_digest, policy);
    json_add_integer(payload, "log_version", RECEIPT_LOG_VERSION);
    json_add(payload, "attachments", json_copy_object(witness->attachments));
    return journal_launch(witness, payload, error) &&
           (report.length == 0 ||
            store_add_vouched(&witness->store, WITNESS_REPORT_FILE, report, error)) &&
           witness_append(witness, RECEIPT_LAUNCH, payload, error);
}

bool witness_launch(struct witness *witness, const struct launch_claims *claims,
                    const cJSON *details, struct error *error)
{
    if (!check_unlaunched(witness, error) ||
        (claims->nonce && !report_check_nonce(claims->nonce, error)))
        return false;
    const struct public_key *signer = &witness->key->public_key;
    witness->claims = report_new_claims(claims, witness->partition, witness->backend, signer);
    if (claims->tpm && !tpm_vouch(witness->claims, signer, error))
        return false;
    AUTO_BUFFER struct buffer report = {0};
    report_put(&report, witness->claims, witness->key);

    const struct digest *measured = claims->measurements.of;
    struct digest launch_digest = measure_launch(&claims->measurements);
    struct digest report_digest = digest_of(buffer_span(&report));
    AUTO_JSON cJSON *payload = json_copy_object(details);
    json_add_string(payload, "decision", "allow");
    json_add_string(payload, "launch_digest", digest_name(&launch_digest).text);
    json_add_string(payload, "report_digest", digest_name(&report_digest).text);
    const struct digest *policy = &measured[MEASURE_POLICY];
    bool has_policy = !span_is_zero(span_of(policy->bytes, DIGEST_SIZE));
    return append_launch(witness, &measured[MEASURE_CONTAINER], has_policy ? policy : NULL, payload,
                         buffer_span(&report), error);
}

bool witness_report(const struct witness *witness, const struct later_report *report,
                    struct buffer *out, struct error *error)
{
    AUTO_JSON cJSON *claims = json_copy_object(witness->claims);
    /* An agent cannot keep the TPM busy, so its report keeps the launch's nonce and quote. */
    report_renew(claims, report->nonce ?: json_get_string(witness->claims, "eat_nonce"));
    json_add_string(claims, "occasion", report->nonce ? REPORT_FOR_QUOTE : REPORT_FOR_AGENT);
    if (!report->nonce)
        base64_add(claims, "agent_data", report->agent_data);

    struct digest root = merkle_root(&witness->tree);
    cJSON *head = json_add_object(claims, "log");
    json_add_u64(head, "size", witness->tree.size);
    json_add_string(head, "root", digest_name(&root).text);
    json_add_string(claims, "policy_digest", witness->policy_digest);
    cJSON *events = json_add_array(claims, "events");
    for (const cJSON *event = witness->events->child; event; event = event->next)
        json_add_string(events, NULL, event->string);

    if (report->nonce && json_get(claims, "rvm_tpm") &&
        !tpm_vouch(claims, &witness->key->public_key, error))
        return false;
    report_put(out, claims, witness->key);
    return true;
}

bool witness_refuse(struct witness *witness, const struct refusal *refusal, struct error *error)
{
    AUTO_JSON cJSON *payload = json_new_object();
    json_add_string(payload, "decision", "deny");
    json_add_string(payload, "reason", refusal->reason);
    json_add_string(payload, "message", refusal->message);

    struct digest nothing = digest_of(span_of_string(""));
    struct exit_receipt exit = {"refused", WITNESS_EXIT_FAILED, nothing, nothing, nothing, NULL};
    return check_unlaunched(witness, error) &&
           append_launch(witness, refusal->artifact, refusal->policy, payload, (struct span){0},
                         error) &&
           witness_exit(witness, &exit, error);
}
