/* rvm policy suggest: reads a run's evidence, and prints what would have allowed it. */
#include <inttypes.h>
#include <unistd.h>

#include "attest/audit.h"
#include "attest/folder.h"
#include "attest/receipt.h"
#include "cli/evidence.h"
#include "cli/policy.h"
#include "cli/policy_needs.h"
#include "support/json_equal.h"

#define MAX_LAUNCH_SIZE (16 * MIB)

static const char help[] =
    "Usage: rvm policy suggest EVIDENCE_DIR [--key HOSTKEY] [--json]\n"
    "\n"
    "Prints the narrowest policy that allows all that a run tried, refusals included. Its opening\n"
    "comment has the grants to go with it, and what was left out. The agent chose what to try, so\n"
    "read it before you use it.\n"
    "\n"
    "  --key HOSTKEY   verify the evidence first, as 'rvm witness verify' does; may be repeated\n"
    "  --json          print one JSON object\n"
    "\n"
    "Exit status: 0 printed, 1 the evidence is invalid, 2 it is incomplete or cannot be read.\n";

struct study {
    const char *folder;
    struct key_arguments keys;
    struct audit audit; /* if there are keys */
    struct needs needs;
};

static void study_release(struct study *study)
{
    key_arguments_release(&study->keys);
    audit_release(&study->audit);
    needs_release(&study->needs);
}

static bool is_verified(const struct study *study)
{
    return study->keys.words.count > 0;
}

static bool verify(struct study *study, struct error *error)
{
    struct audit_options options = {.keys = &study->keys.keys};
    return key_arguments_load(&study->keys, error) &&
           key_arguments_check_outside(&study->keys, study->folder, error) &&
           audit_folder(study->folder, &options, &study->audit, error);
}

/* The folder may have changed since its audit, so all that is read from it is checked again. */
static bool read_launch(struct study *study, struct error *error)
{
    AUTO_BUFFER struct buffer text = {0};
    if (!folder_read(study->folder, WITNESS_LAUNCH_FILE, MAX_LAUNCH_SIZE, &text, error))
        return fail_advising(error, "name the evidence folder of a run that was launched");
    struct digest digest = digest_of(buffer_span(&text));
    if (is_verified(study) && !json_string_is(json_get(study->audit.launch, "attachments"),
                                              WITNESS_LAUNCH_FILE, digest_name(&digest).text))
        return fail_invalid(error, WITNESS_LAUNCH_FILE " is not the one that was signed");
    AUTO_JSON cJSON *launch = json_parse(buffer_span(&text), error);
    return (launch && needs_open(&study->needs, launch, error)) ||
           fail_within(error, WITNESS_LAUNCH_FILE);
}

static bool read_receipt(void *context, struct span line, struct error *error)
{
    struct study *study = context;
    struct public_key signer;
    AUTO_JSON cJSON *receipt = is_verified(study)
                                   ? receipt_verify(line, &study->keys.keys, &signer, error)
                                   : receipt_peek(line, error);
    if (!receipt)
        return false;
    if (is_verified(study) &&
        !json_equal(json_get(receipt, "partition"), json_get(study->audit.launch, "partition")))
        return fail_invalid(error, "it is another run's");
    if (json_string_is(receipt, "type", RECEIPT_DECISION))
        needs_add(&study->needs, receipt);
    return true;
}

static bool study_run(struct study *study, struct error *error)
{
    uint64_t line;
    if ((is_verified(study) && !verify(study, error)) || !read_launch(study, error))
        return false;
    if (!folder_each_line(study->folder, read_receipt, study, &line, error))
        return fail_within(error, WITNESS_RECEIPTS_FILE " line %" PRIu64, line);
    needs_close(&study->needs);
    return true;
}

static const char *heading(const struct study *study)
{
    return is_verified(study)
               ? "Suggested from verified evidence. The agent chose what to try: read it first."
               : "Suggested from evidence that was NOT verified (give --key): read it first.";
}

static void add_lines(cJSON *parent, const char *name, const struct draft_lines *lines)
{
    cJSON *array = json_add_array(parent, name);
    for (size_t i = 0; i < lines->count; i++)
        json_add_string(array, NULL, lines->items[i]);
}

static void print_json(const struct study *study, const char *policy)
{
    AUTO_JSON cJSON *result = json_new_object();
    json_add_bool(result, "verified", is_verified(study));
    add_lines(result, "grants", &study->needs.draft.grants);
    add_lines(result, "notes", &study->needs.draft.notes);
    json_add_string(result, "policy", policy);
    cli_print_json(result);
}

/* Whoever sends the policy to a file does not see its comment. */
static void repeat_remarks(const struct study *study)
{
    const struct draft *draft = &study->needs.draft;
    AUTO_BUFFER struct buffer options = {0};
    draft_put_options(&options, draft);
    if (!is_verified(study))
        cli_line(stderr, "rvm: warning: the evidence was not verified; give --key to do so");
    for (size_t i = 0; i < draft->notes.count; i++)
        cli_line(stderr, "rvm: note: %s", draft->notes.items[i]);
    if (options.length > 0)
        cli_line(stderr, "rvm: use it with %s", buffer_string(&options));
}

static bool print(const struct study *study, bool json, struct error *error)
{
    AUTO_BUFFER struct buffer policy = {0};
    draft_put_policy(&policy, &study->needs.draft, heading(study));
    if (study->needs.draft.is_too_large || policy.length > POLICY_MAX_FILE_SIZE)
        return fail(error, ERROR_POLICY,
                    "the run tried more than one policy can name; permit whole folders instead, "
                    "with resource in File::\"FOLDER\"");
    if (json) {
        print_json(study, buffer_string(&policy));
        return true;
    }
    cli_print_document(buffer_span(&policy));
    if (!isatty(STDOUT_FILENO))
        repeat_remarks(study);
    return true;
}

int verb_policy_suggest(int argc, char **argv)
{
    AUTO(study_release) struct study study = {0};
    const struct command command = {
        .help = help,
        .options = {{"key", .values = &study.keys.words}},
        .min_operands = 1,
        .max_operands = 1,
    };
    struct error error;
    AUTO_INVOCATION struct invocation invocation = {0};
    bool understood = command_parse(&command, argc, argv, &invocation, &error);
    if (invocation.wants_help)
        return 0;
    if (!understood)
        return policy_give_up(&error, invocation.json);
    study.folder = invocation.operands.items[0];
    if (study_run(&study, &error) && print(&study, invocation.json, &error))
        return 0;
    error_prefix(&error, "%s", study.folder);
    policy_give_up(&error, invocation.json);
    return (int)finding_of(false, &error);
}
