/* rvm test: check a container, by inspection and by running it. */
#include "cli/screen.h"
#include "rvf/archive.h"
#include "rvf/gather.h"
#include "supply/handover.h"
#include "supply/vet/vetting.h"
#include "support/clock.h"
#include "support/file.h"
#include "support/text.h"

#define USUAL_TIMEOUT (30 * SECOND)
#define MAX_INPUT (64 * MIB)

static const char help[] =
    "Usage: rvm test FILE.rvf [options] [-- ARG...]\n\n"
    "Makes five checks by inspection, and five by running the agent in disposable partitions,\n"
    "whose grants lead only to scratch folders and a loopback service. Adds the results to its\n"
    "chain of custody. Exits with 9 if a check fails, and with 13 if no partition could be built.\n"
    "Options marked * may be repeated.\n\n"
    "  --key PUB           * require this publisher's signature\n"
    "  --allow-unsigned      accept a container that no one has signed\n"
    "  --allow-secret PLACE* a path, or a pattern, where a secret is meant to be\n"
    "  --receipts DIR        also check the chain of rvforge's receipts.jsonl in DIR\n"
    "  --project FILE        whose key signs the results, if it is the publisher's\n"
    "  --inspect-only        run nothing\n"
    "  --input FILE          the agent's standard input; default: none\n"
    "  --sample DIR          what each scratch folder starts with; default: nothing\n"
    "  --expect-exit N       the status of a clean run; default: 0, and 124 if it never ends\n"
    "  --timeout 30s         the longest that one run may take\n"
    "  --memory SIZE         default: its scope of the class memory (up to 2G), else 256M\n"
    "  --base FILE|NAME, --guest micro|linux, --backend kvm|qemu-kvm|qemu-tcg\n"
    "                        as for 'rvm run'\n";

struct flags {
    struct vet_settings vet;
    struct string_list keys;
    const char *project;
    const char *input;
    const char *sample;
    const char *expected_exit;
    const char *timeout;
    const char *memory;
};

static void flags_release(struct flags *flags)
{
    key_list_release(&flags->vet.keys);
    string_list_release(&flags->vet.allowed_secrets);
    buffer_release(&flags->vet.input);
    buffer_release(&flags->vet.sample);
    string_list_release(&flags->keys);
}

static bool read_sample(const char *folder, struct buffer *archive, cJSON *warnings,
                        struct error *error)
{
    AUTO_GATHERER struct gatherer gatherer = {0};
    gather_start(&gatherer, &(struct exclusions){.warnings = warnings});
    return (gather_path(&gatherer, folder, "/", error) &&
            archive_put_tree(archive, &gatherer.tree, error)) ||
           fail_within(error, "--sample");
}

static bool check_choice(const char *option, const char *given, const char *choices,
                         struct error *error)
{
    for (struct reader rest = reader_of(span_of_string(choices)); given && !reader_done(&rest);) {
        if (span_is(reader_until(&rest, '|'), given))
            return true;
    }
    return !given || fail(error, ERROR_USAGE, "--%s %s: write %s", option, given, choices);
}

static bool read_numbers(struct flags *flags, struct error *error)
{
    struct vet_settings *vet = &flags->vet;
    vet->timeout = USUAL_TIMEOUT;
    if (flags->expected_exit &&
        (!text_parse_u64(span_of_string(flags->expected_exit), &vet->expected_exit) ||
         vet->expected_exit > UINT8_MAX))
        return fail(error, ERROR_USAGE, "--expect-exit takes a status from 0 to %d", UINT8_MAX);
    if (flags->timeout && !text_parse_duration(flags->timeout, &vet->timeout, error))
        return fail_within(error, "--timeout");
    if (vet->timeout < MILLISECOND)
        return fail(error, ERROR_USAGE, "--timeout must be at least 1ms");
    return !flags->memory || text_parse_size(flags->memory, &vet->memory, error) ||
           fail_within(error, "--memory");
}

static bool read_flags(struct flags *flags, const struct invocation *invocation,
                       struct error *error)
{
    struct vet_settings *vet = &flags->vet;
    vet->run.container = invocation->operands.items[0];
    vet->run.arguments = invocation->trailing;
    if (!key_list_add_arguments(&vet->keys, &flags->keys, error))
        return false;
    return check_choice("guest", vet->run.guest, "micro|linux", error) &&
           check_choice("backend", vet->run.backend, "kvm|qemu-kvm|qemu-tcg", error) &&
           read_numbers(flags, error) &&
           (!flags->input || file_read(flags->input, MAX_INPUT, &vet->input, error)) &&
           (!flags->sample ||
            read_sample(flags->sample, &vet->sample, invocation->warnings, error));
}

static size_t count_with(const struct vetting *vetting, enum probe_status status)
{
    size_t count = 0;
    for (enum probe_id id = 0; id < PROBE_COUNT; id++)
        count += vetting->checks[id].status == status;
    return count;
}

static void add_counts(cJSON *parent, const struct vetting *vetting)
{
    json_add_u64(parent, "passed", count_with(vetting, PROBE_PASSED));
    json_add_u64(parent, "failed", count_with(vetting, PROBE_FAILED));
    json_add_u64(parent, "skipped", count_with(vetting, PROBE_SKIPPED));
}

static void report(struct invocation *invocation, const struct vetting *vetting, bool ok)
{
    static const char *const marks[] = {
        [PROBE_SKIPPED] = "skip", [PROBE_PASSED] = "ok", [PROBE_FAILED] = "FAIL"};
    const struct container *agent = &vetting->plan.agent;
    struct digest_text identity = digest_name(&agent->image.identity);
    cJSON *data = invocation->data;
    json_add_string(data, "rvfPath", agent->path);
    json_add_string(data, "identity", identity.text);
    json_add_bool(data, "ok", ok);
    add_counts(data, vetting);
    screen_say(invocation, "Tested %s (%s)", agent->path, identity.text);
    cJSON *categories = json_add_array(data, "categories");
    for (enum probe_id id = 0; id < PROBE_COUNT; id++) {
        const struct probe *check = &vetting->checks[id];
        const cJSON *item = json_add(categories, NULL, probe_describe(check, id));
        screen_say(invocation, "  %-4s %-27s %s", marks[check->status],
                   json_get_string(item, "title"), json_get_string(item, "detail"));
        const cJSON *line;
        cJSON_ArrayForEach (line, check->seen)
            screen_say(invocation, "         %s", line->valuestring);
    }
    command_say(invocation, "%zu passed, %zu failed, %zu not run",
                count_with(vetting, PROBE_PASSED), count_with(vetting, PROBE_FAILED),
                count_with(vetting, PROBE_SKIPPED));
}

/* Only the verdicts: a chain is published, and the details may say where a secret is. */
static void note_custody(struct invocation *invocation, const struct vetting *vetting,
                         const char *project, bool ok)
{
    const struct container *agent = &vetting->plan.agent;
    AUTO_JSON cJSON *details = json_new_object();
    add_counts(details, vetting);
    cJSON *checks = json_add_object(details, "checks");
    for (enum probe_id id = 0; id < PROBE_COUNT; id++)
        json_add_string(checks, probe_name(id), probe_status_name(vetting->checks[id].status));
    struct handover_step step = {"test", .failed = !ok, .details = details, .project = project,
                                 .publisher = agent->has_publisher ? &agent->publisher : NULL};
    struct error error;
    if (!handover_record(agent->path, &agent->image.identity, &step, &error))
        json_add_format(invocation->warnings, NULL, "this step was not recorded: %s", error.text);
}

static bool conclude(const struct vetting *vetting, struct error *error)
{
    AUTO_BUFFER struct buffer failed = {0};
    bool is_complete = true;
    for (enum probe_id id = 0; id < PROBE_COUNT; id++) {
        enum probe_status status = vetting->checks[id].status;
        if (status == PROBE_FAILED)
            buffer_put_format(&failed, "%s%s", failed.length ? ", " : "", probe_name(id));
        is_complete &= id < PROBE_START || status != PROBE_SKIPPED;
    }
    if (failed.length > 0)
        return fail(error, ERROR_VERIFICATION, "%zu of %d checks failed: %s",
                    count_with(vetting, PROBE_FAILED), PROBE_COUNT, buffer_string(&failed));
    return is_complete || vetting->settings->inspects_only ||
           fail(error, ERROR_TOOLCHAIN,
                "some checks were not run, since no partition could be built; choose another "
                "--backend, or pass --inspect-only");
}

static bool test(struct invocation *invocation, void *argument, struct error *error)
{
    struct flags *flags = argument;
    AUTO_VETTING struct vetting vetting = {.settings = &flags->vet};
    if (!read_flags(flags, invocation, error) || !vetting_run(&vetting, error))
        return false;
    bool ok = conclude(&vetting, error);
    invocation->reports_anyway = true;
    report(invocation, &vetting, ok);
    if (vetting.plan.agent.is_agent)
        note_custody(invocation, &vetting, flags->project, ok);
    return ok;
}

int verb_test(int argc, char **argv)
{
    AUTO(flags_release) struct flags flags = {0};
    const struct command command = {
        .help = help,
        .options =
            {
                {"key", .values = &flags.keys},
                {"allow-unsigned", .flag = &flags.vet.allows_unsigned},
                {"allow-secret", .values = &flags.vet.allowed_secrets},
                {"receipts", .value = &flags.vet.receipts},
                {"project", .value = &flags.project},
                {"inspect-only", .flag = &flags.vet.inspects_only},
                {"input", .value = &flags.input},
                {"sample", .value = &flags.sample},
                {"expect-exit", .value = &flags.expected_exit},
                {"timeout", .value = &flags.timeout},
                {"memory", .value = &flags.memory},
                {"base", .value = &flags.vet.run.base},
                {"guest", .value = &flags.vet.run.guest},
                {"backend", .value = &flags.vet.run.backend},
            },
        .min_operands = 1,
        .max_operands = 1,
        .keeps_trailing = true,
        .run = test,
    };
    return command_main(&command, &flags, argc, argv);
}
