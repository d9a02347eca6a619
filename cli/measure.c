/* rvm measure */
#include "attest/appraise.h"
#include "cli/run_flags.h"
#include "cli/run_source.h"
#include "partition/description.h"
#include "partition/programs.h"

static const char help[] =
    "Usage: rvm measure F.rvf [run options] [-- ARG...]\n\n"
    "Predicts what 'rvm run' would measure with the same files and options, and prints that as\n"
    "the reference values that 'rvm attest verify --expect' reads. It runs nothing, and needs no\n"
    "KVM. The supervisor, VMM and kernel are those of this copy of rvm.\n\n"
    "The options are those of 'rvm run'. --json prints the values on one line.\n";

static bool make_plan(struct plan *plan, const struct run_options *options, struct error *error)
{
    return plan_verify(plan, options, error) && plan_grants(plan, options, error) &&
           plan_policy(plan, options, error) && plan_entry(plan, options, error) &&
           states_load(plan, false, error) && plan_boot(plan, options, error);
}

/* Those that leave a partition what was measured, and its memory its own. */
static void allow_harmless_events(cJSON *reference)
{
    static const char *const harmless[] = {
        "report",          "suspending",       "suspended",       "resumed",
        "state_committed", "capability_ended", "request_refused", "illegal_transition"};
    cJSON *events = json_add_array(reference, "events");
    for (size_t i = 0; i < COUNT_OF(harmless); i++)
        json_add_string(events, NULL, harmless[i]);
}

static cJSON *predict(struct run_options *options, struct error *error)
{
    AUTO_RUN_SOURCE struct run_source source = {0};
    run_source_resolve(&source, options->container, options);
    if (options->refusal) {
        *error = *options->refusal;
        return NULL;
    }
    AUTO(plan_release) struct plan plan = {0};
    AUTO(programs_release) struct programs programs = {0};
    struct measurements measurements = {0};
    if (!make_plan(&plan, options, error) || !programs_open(&programs, options, error) ||
        !programs_hash(&programs, error) ||
        !measure_file("/proc/self/exe", &measurements.of[MEASURE_SUPERVISOR], error))
        return NULL;
    AUTO_JSON cJSON *description = description_measure(&plan, options, &programs, &measurements);

    cJSON *reference = json_new_object();
    json_add_integer(reference, "version", REFERENCE_VERSION);
    json_add(reference, "rvm_measurements", measure_to_json(&measurements));
    if (plan.agent.has_publisher)
        json_add_string(reference, "publisher", key_id(&plan.agent.publisher).text);
    json_add_string(reference, "weakest_wall", options->backend);
    json_add_string(reference, "weakest_trust", options->tpm ? "tpm" : "software");
    json_add_string(reference, "origin", "boot");
    description_add_jail(reference, "waivable", options->waived);
    allow_harmless_events(reference);
    if (options->nonce)
        json_add_string(reference, "nonce", options->nonce);
    return reference;
}

int verb_measure(int argc, char **argv)
{
    static const struct command command = {
        .help = help, .min_operands = 1, .max_operands = 1, .keeps_trailing = true};
    AUTO_SETTINGS struct settings flags = {0};
    AUTO_INVOCATION struct invocation invocation = {0};
    struct error error;
    bool understood = run_flags_parse(&command, argc, argv, &invocation, &flags, &error);
    if (invocation.wants_help)
        return 0;
    AUTO_RUN_OPTIONS struct run_options options = {
        .container = understood ? invocation.operands.items[0] : NULL,
        .arguments = TAKE(invocation.trailing),
    };
    AUTO_JSON cJSON *reference =
        understood && options_resolve(&options, &flags, &error) ? predict(&options, &error) : NULL;
    if (!reference) {
        cli_complain(&error);
        return (int)error.kind;
    }
    (options.json ? cli_print_json : cli_print_readable)(reference);
    return 0;
}
