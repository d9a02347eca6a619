/* The launch, step by step, and the end of a run. */
#include "partition/partition.h"

#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

#include "partition/console.h"
#include "partition/evidence.h"
#include "partition/origin.h"
#include "partition/signals.h"
#include "partition/supervise.h"
#include "rvf/loan.h"

/* Each step of the launch returns NULL, or the `reason` of its refusal. */

/* What stands in the way before the container is looked at. */
static const char *admit(struct partition *partition, struct error *error)
{
    const struct run_options *options = partition->options;
    if (!console_claim(partition, error))
        return "channel";
    if (!options->refusal)
        return NULL;
    *error = *options->refusal;
    return options->refusal_reason;
}

static const char *verify(struct partition *partition, struct error *error)
{
    const struct run_options *options = partition->options;
    /* The VMM builds an empty VM while the container is copied and hashed. */
    partition->machine.id = partition->id.text;
    machine_order_early(&partition->machine, &partition->plan.boot, options);
    if (!options->private_memory && !options->origin)
        loans_enable();
    if (!(options->origin ? origin_verify : plan_verify)(&partition->plan, options, error))
        return "container";
    return NULL;
}

static const char *confine(struct partition *partition, struct error *error)
{
    const struct run_options *options = partition->options;
    struct plan *plan = &partition->plan;
    if (!plan_grants(plan, options, error))
        return "grant";
    if (!plan_policy(plan, options, error))
        return "policy";
    if (!plan_entry(plan, options, error))
        return "entry";
    if (!states_load(plan, true, error))
        return "state";
    if (!machine_check(plan, options, error) || !plan_boot(plan, options, error) ||
        !machine_await(&partition->machine, plan, options, error))
        return "machine";
    if (!partition_open_evidence(partition, error))
        return "evidence";
    if (!supervise_prepare(partition, error) || !presence_open(partition, error) ||
        !console_start(partition, error))
        return "channel";
    if (!origin_join(partition, error))
        return "budget";
    return NULL;
}

static const char *attest(struct partition *partition, struct error *error)
{
    if (!partition_witness_launch(partition, error))
        return "evidence";
    loan_offer(&partition->plan.agent.image);
    loan_offer(&partition->plan.base.image);
    return NULL;
}

static void refuse(struct partition *partition, const char *reason, const struct error *cause)
{
    partition->ending = ending_of("refused", reason, EXIT_RVM_FAILED, "%s", cause->text);
    vmm_kill(&partition->machine.vmm);
    partition_witness_refusal(partition, reason, cause);
}

/* The host's kernel tears the VM down while the log is signed and synced. */
static void finish(struct partition *partition)
{
    vmm_kill(&partition->machine.vmm);
    sched_yield(); /* none of that begins while one of the VMM's threads is queued behind us */
    struct error error;
    bool is_finished = broker_finish(partition->broker, &partition->streams, &error);
    states_finish(partition);
    lineage_let_go(&partition->lineage);
    if (!is_finished || !partition_witness_exit(partition, &error)) {
        error_prefix(&error, "the run's log could not be closed");
        partition->ending = ending_failed("supervisor_fault", error.text);
    }
}

static void live(struct partition *partition)
{
    struct error error;
    const char *refusal = admit(partition, &error);
    /* 1. Seal the container and its base, and verify them. */
    refusal = refusal ?: verify(partition, &error);
    /* 2. Make the capabilities, and put the wall and the gate around them. */
    refusal = refusal ?: confine(partition, &error);
    /* 3. Measure, sign the report and write the launch receipt, while our micro kernel boots. */
    refusal = refusal ?: attest(partition, &error);
    if (refusal) {
        refuse(partition, refusal, &error);
        return;
    }
    /* 4. Open the channel, and run the agent from the sealed bytes. */
    supervise_run(partition);
    /* 5. Write the exit receipt and the checkpoint. */
    finish(partition);
}

/* `rvm terminate` waits for the record. It must not wait for whoever reads rvm's last words. */
static void let_go(struct partition *partition)
{
    states_release(&partition->plan.states);
    machine_release(&partition->machine);
    presence_release(&partition->presence);
}

void partition_run(struct partition *partition, const struct run_options *options,
                   void (*say)(const char *line))
{
    signals_ignore_failed_writes();
    *partition = (struct partition){
        .options = options,
        .id = witness_new_partition_id(),
        .notices = {.say = say, .interactive = isatty(STDERR_FILENO)},
        .loop.epoll = -1,
        .signals.fd = -1,
        .presence = PRESENCE_EMPTY,
    };
    feed_open(&partition->feed, STDOUT_FILENO);

    live(partition);
    console_close(partition);
    presence_close(partition);
    if (partition->stop_signal && !options->detach)
        let_go(partition);
    signals_release();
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
