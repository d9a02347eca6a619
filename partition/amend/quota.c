/* rvm quota: a limit changes, and what has been used still counts against it. */
#include "broker/judge.h"
#include "partition/amend/amend.h"
#include "partition/description.h"
#include "partition/partition.h"

static bool read_limits(struct quotas *quotas, const struct string_list *texts, struct error *error)
{
    for (size_t i = 0; i < texts->count; i++) {
        if (!quotas_set(quotas, texts->items[i], error))
            return false;
    }
    return true;
}

/* Processor time is not read until someone limits it. Then all of it so far is charged. */
static void meter_cpu(struct partition *partition)
{
    struct error error;
    if (partition->gate.quotas.chosen[QUOTA_CPU_SECONDS] && !partition->cpu.loop &&
        !cpu_meter_start(&partition->cpu, &partition->loop, partition->broker,
                         &partition->machine.vmm, &error))
        broker_fail(partition->broker, &error);
}

void answer_quota(struct partition *partition, struct control_request *request)
{
    struct quotas wanted = partition->gate.quotas;
    AUTO_STRING_LIST struct string_list texts = {0};
    struct error error;
    error_set(&error, ERROR_USAGE, OPERATOR_MALFORMED);
    if (!string_list_from_json(&texts, json_get(request->packet.head, "quotas")) ||
        !read_limits(&wanted, &texts, &error)) {
        operator_refuse(partition, request, &error);
        return;
    }
    AUTO_JSON cJSON *details = json_new_object();
    description_add_quotas(details, &wanted);
    if (texts.count > 0) {
        partition->gate.quotas = wanted;
        string_list_to_json(details, "changed", &texts);
        if (!judge_lifecycle(partition->broker, "quota_changed", details))
            return;
        meter_cpu(partition);
    }
    control_answer(request->socket, details);
}
