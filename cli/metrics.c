/* rvm metrics: the Prometheus text format, version 0.0.4. */
#include <inttypes.h>

#include "attest/witness.h"
#include "cli/command.h"
#include "cli/survey.h"
#include "support/clock.h"
#include "support/file.h"
#include "support/text.h"

#define FILE_MODE 0644
#define THOUSAND 1000

static const char help[] =
    "Usage: rvm metrics [-o FILE] [--json]\n\n"
    "Prints metrics of this user's partitions in Prometheus's text form.\n\n"
    "  -o, --output FILE   replace FILE in one step, for node_exporter's textfile collector\n"
    "  --json              the same facts as JSON, as 'rvm ps -a --json' gives them\n";

static const char *const states[] = {"running",          "suspending",       "suspended",
                                     "stopping",         STATE_UNRESPONSIVE, STATE_EXITED,
                                     WITNESS_INTERRUPTED};

static const struct {
    const char *name;
    const char *type;
    const char *help;
    const char *member;
    bool in_thousandths;
} amounts[] = {
    {"rvm_partition_cpu_seconds_total", "counter",
     "Processor time of the supervisor and the VMM, with its guest.", "cpu_ms", true},
    {"rvm_partition_resident_memory_bytes", "gauge", "Resident memory of the same.", "memory_bytes",
     false},
    {"rvm_partition_memory_limit_bytes", "gauge", "The guest's RAM.", "memory_limit_bytes", false},
    {"rvm_partition_evidence_bytes", "gauge", "The size of the log of receipts.", "evidence_bytes",
     false},
    {"rvm_partition_exit_code", "gauge", "The exit status of a partition that has ended.",
     "exit_code", false},
};

static void put_family(struct buffer *out, const char *name, const char *type, const char *meaning)
{
    buffer_put_format(out, "# HELP %s %s\n# TYPE %s %s\n", name, meaning, name, type);
}

static void put_label(struct buffer *out, const char *name, const char *value)
{
    /* Safe text has no line break, so this leaves two of the format's three escapes. */
    AUTO_BUFFER struct buffer safe = {0};
    text_put_safe(&safe, span_of_string(value ?: ""));
    buffer_put_format(out, ",%s=\"", name);
    for (const char *next = buffer_string(&safe); *next; next++)
        buffer_put_format(out, "%s%c", *next == '"' || *next == '\\' ? "\\" : "", *next);
    buffer_put_u8(out, '"');
}

/* Leaves the labels open. */
static void begin_sample(struct buffer *out, const char *name, const cJSON *partition)
{
    buffer_put_format(out, "%s{partition=\"%s\"", name, json_get_string(partition, "partition"));
    put_label(out, "name", json_get_string(partition, "name"));
}

static void end_sample(struct buffer *out, uint64_t value, bool in_thousandths)
{
    if (in_thousandths)
        buffer_put_format(out, "} %" PRIu64 ".%03" PRIu64 "\n", value / THOUSAND, value % THOUSAND);
    else
        buffer_put_format(out, "} %" PRIu64 "\n", value);
}

static void put_states(struct buffer *out, const cJSON *partitions)
{
    put_family(out, "rvm_partitions", "gauge", "Partitions in each state.");
    for (size_t i = 0; i < COUNT_OF(states); i++) {
        uint64_t count = 0;
        for (const cJSON *each = partitions->child; each; each = each->next)
            count += json_string_is(each, "state", states[i]);
        buffer_put_format(out, "rvm_partitions{state=\"%s\"", states[i]);
        end_sample(out, count, false);
    }
}

static void put_identities(struct buffer *out, const cJSON *partitions)
{
    static const char *const labels[] = {"state", "artifact", "agent", "guest", "backend"};
    static const char info[] = "rvm_partition_info";
    static const char start[] = "rvm_partition_start_time_seconds";
    put_family(out, info, "gauge", "What a partition runs, and its state. Always 1.");
    for (const cJSON *each = partitions->child; each; each = each->next) {
        begin_sample(out, info, each);
        for (size_t i = 0; i < COUNT_OF(labels); i++)
            put_label(out, labels[i], json_get_string(each, labels[i]));
        end_sample(out, 1, false);
    }
    put_family(out, start, "gauge", "When it was launched, since 1970.");
    for (const cJSON *each = partitions->child; each; each = each->next) {
        uint64_t started;
        if (!clock_parse_timestamp(json_get_string(each, "started_at"), &started))
            continue;
        begin_sample(out, start, each);
        end_sample(out, started / MILLISECOND, true);
    }
}

static void put_amounts(struct buffer *out, const cJSON *partitions)
{
    for (size_t i = 0; i < COUNT_OF(amounts); i++) {
        put_family(out, amounts[i].name, amounts[i].type, amounts[i].help);
        for (const cJSON *each = partitions->child; each; each = each->next) {
            uint64_t value;
            if (!json_get_u64(each, amounts[i].member, &value))
                continue;
            begin_sample(out, amounts[i].name, each);
            end_sample(out, value, amounts[i].in_thousandths);
        }
    }
}

static void put_decisions(struct buffer *out, const cJSON *partitions)
{
    static const char name[] = "rvm_partition_decisions_total";
    put_family(out, name, "counter", "Decisions of the gate.");
    for (const cJSON *each = partitions->child; each; each = each->next) {
        const cJSON *decisions = json_get(each, "decisions");
        for (const cJSON *kind = cJSON_IsObject(decisions) ? decisions->child : NULL; kind;
             kind = kind->next) {
            uint64_t count;
            if (!json_get_u64(decisions, kind->string, &count))
                continue;
            begin_sample(out, name, each);
            put_label(out, "decision", kind->string);
            end_sample(out, count, false);
        }
    }
}

static bool report(struct invocation *invocation, void *argument, struct error *error)
{
    const char *path = *(const char **)argument;
    cJSON *partitions = survey_take(error);
    if (!partitions)
        return false;
    AUTO_JSON cJSON *result = json_new_object();
    json_add(result, "partitions", partitions);
    AUTO_BUFFER struct buffer text = {0};
    if (invocation->json) {
        json_put_normal(&text, result);
        buffer_put_u8(&text, '\n');
    } else {
        put_states(&text, partitions);
        put_identities(&text, partitions);
        put_amounts(&text, partitions);
        put_decisions(&text, partitions);
    }
    if (path)
        return file_replace_unsynced(path, buffer_span(&text), FILE_MODE, error);
    cli_print_document(buffer_span(&text));
    return true;
}

int verb_metrics(int argc, char **argv)
{
    const char *path = NULL;
    const struct command command = {
        .help = help, .options = {{"output", .value = &path, .letter = 'o'}}, .run = report};
    return command_main_plain(&command, &path, argc, argv);
}
