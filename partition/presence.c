#include "partition/presence.h"

#include <stdlib.h>
#include <unistd.h>

#include "partition/detach.h"
#include "partition/partition.h"
#include "partition/usage.h"
#include "support/clock.h"

static const char *const decision_names[] = PRESENCE_DECISIONS;

static bool make_record(struct partition *partition, struct error *error)
{
    const struct run_options *options = partition->options;
    AUTO_FREE char *evidence = realpath(partition->evidence, NULL);
    if (!evidence)
        return fail_errno(error, "cannot find the evidence folder %s", partition->evidence);
    AUTO_JSON cJSON *facts = json_new_object();
    json_add_string(facts, "name", options->name);
    json_add_string(facts, "artifact", digest_name(partition_artifact(partition)).text);
    json_add_string(facts, "agent", partition->plan.agent.manifest.name);
    json_add_string(facts, "guest", plan_guest(&partition->plan, options));
    json_add_string(facts, "backend", options->backend);
    json_add_u64(facts, "memory_limit_bytes", options->memory);
    json_add_bool(facts, "detached", options->detach);
    json_add_string(facts, "started_at", clock_timestamp(clock_wall()).text);
    return record_create(&partition->presence.record, &partition->id, evidence, facts, error);
}

static void withdraw(struct partition *partition)
{
    struct record *record = &partition->presence.record;
    struct error left_for_rm;
    operator_close(partition);
    if (record->fd >= 0 && !record_remove(record, &left_for_rm))
        notices_trouble(&partition->notices, left_for_rm.text);
}

bool presence_open(struct partition *partition, struct error *error)
{
    const struct run_options *options = partition->options;
    struct presence *presence = &partition->presence;
    partition->state = PARTITION_RUNNING;
    bool present = make_record(partition, error) && operator_open(partition, error);
    if (options->detach)
        return present && transcript_create(&presence->transcript, presence->record.folder,
                                            partition->id.text, options->log_size, error);
    if (present || options->name)
        return present;
    /* A run that nobody means to manage needs no more of the state folder than to read its key. */
    error_prefix(error, "rvm's other verbs will not find this partition");
    notices_trouble(&partition->notices, error->text);
    withdraw(partition);
    return true;
}

void presence_begin(struct partition *partition)
{
    partition->presence.begun = true;
    if (!partition->options->detach)
        return;
    partition->notices.transcript = &partition->presence.transcript;
    partition->notices.interactive = false;
    AUTO_JSON cJSON *about = partition_describe(partition);
    detach_leave(partition->options->launcher, about);
}

void presence_count(struct presence *presence, const char *decision)
{
    for (size_t i = 0; i < COUNT_OF(decision_names); i++)
        presence->decisions[i] += strcmp(decision, decision_names[i]) == 0;
}

static void add_counts(cJSON *facts, const struct partition *partition)
{
    cJSON *decisions = json_add_object(facts, "decisions");
    for (size_t i = 0; i < COUNT_OF(decision_names); i++)
        json_add_u64(decisions, decision_names[i], partition->presence.decisions[i]);
    json_add_u64(facts, "evidence_bytes", witness_size(partition->witness));
}

void answer_status(struct partition *partition, struct control_request *request)
{
    uint64_t cpu = 0;
    usage_add_cpu(&partition->machine.vmm, &cpu);
    AUTO_JSON cJSON *status = json_new_object();
    json_add_string(status, "state", partition_state_name(partition->state));
    json_add_u64(status, "memory_bytes", usage_memory(&partition->machine.vmm));
    json_add_u64(status, "cpu_ms", cpu / MILLISECOND);
    add_counts(status, partition);
    control_answer(request->socket, status);
}

static void record_ending(struct partition *partition)
{
    AUTO_JSON cJSON *end = json_new_object();
    json_add_string(end, "status", partition->ending.status);
    json_add_string(end, "reason", partition->ending.reason);
    json_add_integer(end, "exit_code", partition->ending.exit_code);
    json_add_string(end, "ended_at", clock_timestamp(clock_wall()).text);
    add_counts(end, partition);
    /* Whoever finds no ending in the record takes it from the log. */
    struct error unrecorded;
    bool recorded = record_add(&partition->presence.record, end, &unrecorded);
    (void)recorded;
}

void presence_close(struct partition *partition)
{
    const struct run_options *options = partition->options;
    if (partition->presence.record.fd < 0)
        return;
    record_ending(partition);
    if (options->detach && !options->remove && partition->presence.begun) {
        partition->control.entry.keeps_name = true;
        operator_close(partition);
    } else {
        withdraw(partition);
    }
}

void presence_release(struct presence *presence)
{
    transcript_release(&presence->transcript);
    record_release(&presence->record);
}
