#include "partition/evidence.h"

#include "attest/folder.h"
#include "attest/host_log/journal.h"
#include "partition/custody.h"
#include "partition/description.h"
#include "partition/origin.h"
#include "partition/signals.h"
#include "support/home.h"

bool partition_open_evidence(struct partition *partition, struct error *error)
{
    const struct run_options *options = partition->options;
    signals_hold();
    if (!key_load_host(&partition->host_key, error))
        return false;
    AUTO_FREE char *name = string_format("evidence/%s", partition->id.text);
    AUTO_FREE char *folder =
        options->evidence ? string_copy(options->evidence) : home_path(name, error);
    if (!folder)
        return false;
    struct witness_options witness = {
        .folder = folder,
        .key = &partition->host_key,
        .partition = partition->id.text,
        .backend = options->backend,
        .sync = options->sync,
    };
    partition->witness = witness_open(&witness, error);
    if (!partition->witness)
        return false;
    if (journal_is_read_only())
        notices_trouble(&partition->notices,
                        "this run is not in the host's log: the state folder is read-only");
    else
        witness_join_host_log(partition->witness);
    partition->evidence = TAKE(folder);
    return true;
}

static bool attach_policies(struct partition *partition, struct error *error)
{
    const struct policy_set *policies = &partition->plan.policies;
    for (size_t i = 0; i < policies->count; i++) {
        AUTO_FREE char *name = string_format(WITNESS_POLICY_FOLDER "/%s", policies->files[i].name);
        if (!witness_attach(partition->witness, name, policies->files[i].stored, error))
            return false;
    }
    return true;
}

/* Measures each part on its own, and stores what the digests stand for. */
static bool measure(struct partition *partition, struct measurements *measurements,
                    struct error *error)
{
    if (!machine_measure_supervisor(&partition->machine, &measurements->of[MEASURE_SUPERVISOR],
                                    error))
        return false;
    AUTO_JSON cJSON *description = description_measure(&partition->plan, partition->options,
                                                       &partition->machine.programs, measurements);
    AUTO_BUFFER struct buffer text = {0};
    json_put_readable(&text, description);
    return witness_attach(partition->witness, WITNESS_LAUNCH_FILE, buffer_span(&text), error) &&
           attach_policies(partition, error);
}

/* Signs the report and writes the launch receipt, for the wall that was really built. */
static bool attest(struct partition *partition, const struct measurements *measurements,
                   struct error *error)
{
    AUTO_JSON cJSON *details = json_new_object();
    description_add_container(details, "agent", &partition->plan.agent);
    machine_describe_jail(&partition->machine, partition->options, details);
    description_add_jail(details, "waived", partition->options->waived);
    states_describe(details, &partition->plan.states);
    const struct origin *origin = partition->options->origin;
    AUTO_JSON cJSON *reported = json_copy_object(details);
    origin_add(reported, origin, true);
    origin_add(details, origin, false);
    struct launch_claims claims = {
        .measurements = *measurements,
        .nonce = partition->options->nonce,
        .tpm = partition->options->tpm,
        .virtualization = vmm_kvm_name(partition->machine.kvm),
        .origin = origin_name(origin),
        .details = reported,
    };
    return partition_keep_custody(partition, details, error) &&
           witness_launch(partition->witness, &claims, details, error);
}

bool partition_witness_launch(struct partition *partition, struct error *error)
{
    struct measurements measurements = {0};
    return measure(partition, &measurements, error) && attest(partition, &measurements, error);
}

void partition_witness_refusal(struct partition *partition, const char *reason,
                               const struct error *cause)
{
    struct refusal refusal = {
        .artifact = partition_artifact(partition),
        .reason = reason,
        .message = cause->text,
    };
    /* Nothing ran. If even the refusal cannot be recorded, its cause is what the operator needs. */
    struct error unrecorded;
    if ((!partition->witness && !partition_open_evidence(partition, &unrecorded)) ||
        !witness_refuse(partition->witness, &refusal, &unrecorded))
        memory_release(&partition->evidence);
}

bool partition_witness_exit(struct partition *partition, struct error *error)
{
    const struct broker_summary *streams = &partition->streams;
    AUTO_JSON cJSON *details = json_new_object();
    json_add_string(details, "reason", partition->ending.reason);
    json_add_u64(details, "stdin_bytes", streams->input.bytes);
    json_add_u64(details, "stdout_bytes", streams->output.bytes);
    json_add_u64(details, "stderr_bytes", streams->errors.bytes);
    notices_record(&partition->notices, details);
    states_describe(details, &partition->plan.states);
    struct exit_receipt receipt = {
        .status = partition->ending.status,
        .exit_code = partition->ending.exit_code,
        .stdin_sha256 = streams->input.sha256,
        .stdout_sha256 = streams->output.sha256,
        .stderr_sha256 = streams->errors.sha256,
        .details = details,
    };
    return witness_exit(partition->witness, &receipt, error);
}
