/* The launch, step by step, and the end of a run. */
#include "partition/partition.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "attest/folder.h"
#include "attest/host_log/journal.h"
#include "partition/console.h"
#include "partition/custody.h"
#include "partition/description.h"
#include "partition/origin.h"
#include "partition/supervise.h"
#include "rvf/loan.h"
#include "support/home.h"

static bool open_evidence(struct partition *partition, struct error *error)
{
    const struct run_options *options = partition->options;
    supervise_hold_signals();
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
    measurements->of[MEASURE_SUPERVISOR] = partition->machine.supervisor_digest;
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

/* All that comes before the guest's first instruction. NULL, or the `reason` of the refusal. */
static const char *launch(struct partition *partition, struct error *error)
{
    const struct run_options *options = partition->options;
    struct plan *plan = &partition->plan;
    struct machine *machine = &partition->machine;
    struct measurements measurements = {0};

    if (!console_claim(partition, error))
        return "channel";

    if (options->refusal) {
        *error = *options->refusal;
        return options->refusal_reason;
    }

    machine->id = partition->id.text;
    /* The VMM builds an empty VM while the container is copied and hashed. */
    machine_order_early(machine, &plan->boot, options);

    /* 1. Seal the container and its base, and verify them. */
    if (!options->private_memory && !options->origin)
        loans_enable();
    if (!(options->origin ? origin_verify : plan_verify)(plan, options, error))
        return "container";

    /* 2. Make the capabilities, and put the wall and the gate around them. */
    if (!plan_grants(plan, options, error))
        return "grant";
    if (!plan_policy(plan, options, error))
        return "policy";
    if (!plan_entry(plan, options, error))
        return "entry";
    if (!states_load(plan, true, error))
        return "state";
    if (!machine_check(plan, options, error) || !plan_boot(plan, options, error) ||
        !machine_await(machine, plan, options, error))
        return "machine";
    if (!open_evidence(partition, error))
        return "evidence";
    if (!supervise_prepare(partition, error) || !presence_open(partition, error) ||
        !console_start(partition, error))
        return "channel";
    if (!origin_join(partition, error))
        return "budget";

    /* 3. Measure, sign the report, and write the launch receipt. */
    if (!measure(partition, &measurements, error) || !attest(partition, &measurements, error))
        return "evidence";
    loan_offer(&plan->agent.image);
    loan_offer(&plan->base.image);
    return NULL;
}

static void refuse(struct partition *partition, const char *reason, const struct error *cause)
{
    partition->ending = ending_of("refused", reason, EXIT_RVM_FAILED, "%s", cause->text);
    vmm_kill(&partition->machine.vmm);
    struct refusal refusal = {
        .artifact = partition_artifact(partition),
        .reason = reason,
        .message = cause->text,
    };
    /* Nothing ran. If even the refusal cannot be recorded, its cause is what the operator needs. */
    struct error unrecorded;
    if ((!partition->witness && !open_evidence(partition, &unrecorded)) ||
        !witness_refuse(partition->witness, &refusal, &unrecorded))
        memory_release(&partition->evidence);
}

static bool write_exit(struct partition *partition, struct error *error)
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

/* The host's kernel tears the VM down while the log is signed and synced. */
static void finish(struct partition *partition)
{
    vmm_kill(&partition->machine.vmm);
    struct error error;
    bool is_finished = broker_finish(partition->broker, &partition->streams, &error);
    states_finish(partition);
    lineage_let_go(&partition->lineage);
    if (!is_finished || !write_exit(partition, &error)) {
        error_prefix(&error, "the run's log could not be closed");
        partition->ending = ending_failed("supervisor_fault", error.text);
    }
}

void partition_run(struct partition *partition, const struct run_options *options,
                   void (*say)(const char *line))
{
    supervise_prepare_process();
    *partition = (struct partition){
        .options = options,
        .id = witness_new_partition_id(),
        .notices = {.say = say, .interactive = isatty(STDERR_FILENO)},
        .loop.epoll = -1,
        .signals.fd = -1,
        .presence = PRESENCE_EMPTY,
    };
    feed_open(&partition->feed, STDOUT_FILENO);

    struct error error;
    const char *refusal = launch(partition, &error);
    if (refusal) {
        refuse(partition, refusal, &error);
    } else {
        /* 4. Map the sealed bytes into the guest, and run it. */
        supervise_run(partition);
        /* 5. Write the exit receipt and the checkpoint. */
        finish(partition);
    }
    console_close(partition);
    presence_close(partition);
    supervise_release_signals();
    notices_close(&partition->notices, &partition->ending, partition->evidence);
}

const char *partition_name(const struct partition *partition)
{
    return partition->options->name ? partition->options->name : partition->id.text;
}

const struct digest *partition_artifact(const struct partition *partition)
{
    const struct digest *identity = &partition->plan.agent.image.identity;
    return span_is_zero(span_of(identity->bytes, DIGEST_SIZE)) ? NULL : identity;
}

cJSON *partition_describe(const struct partition *partition)
{
    const struct digest *artifact = partition_artifact(partition);
    AUTO_FREE char *evidence = partition->evidence ? realpath(partition->evidence, NULL) : NULL;
    cJSON *about = json_new_object();
    json_add_string(about, "partition", partition->id.text[0] ? partition->id.text : NULL);
    json_add_string(about, "artifact", artifact ? digest_name(artifact).text : NULL);
    json_add_string(about, "evidence", evidence);
    return about;
}

void partition_release(struct partition *partition)
{
    freeze_release(partition);
    broker_release(&partition->broker);
    lineage_release(&partition->lineage);
    feed_release(&partition->feed);
    for (size_t i = 0; i < partition->folder_count; i++)
        fd_release(&partition->folders[i].fd);
    gate_release(&partition->gate);
    fd_release(&partition->signals.fd);
    loop_close(&partition->loop);
    witness_release(&partition->witness);
    key_release(&partition->host_key);
    memory_release(&partition->evidence);
    notices_release(&partition->notices);
    plan_release(&partition->plan);
    machine_release(&partition->machine);
    saving_release(&partition->saving);
    lifecycle_release(&partition->lifecycle);
    presence_release(&partition->presence);
}
