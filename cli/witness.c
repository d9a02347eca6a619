/* rvm witness verify, rvm witness show */
#include <inttypes.h>
#include <string.h>

#include "attest/audit.h"
#include "cli/evidence.h"
#include "cli/witness_history.h"
#include "cli/witness_log.h"
#include "cli/witness_show.h"
#include "support/file.h"
#include "support/text.h"

static const char help[] =
    "Usage: rvm witness verify DIR... --key HOSTKEY [--checkpoint FILE] [--stdout FILE]\n"
    "                          [--report FILE] [--log LOG [--cosigner KEY]] [--json]\n"
    "       rvm witness show DIR [--json]\n\n"
    "'verify' checks each run's evidence folder: every receipt's signature, the chain, the\n"
    "closing checkpoint, the report, launch.json and policy/; and the links by which one run\n"
    "carries on from another's state or snapshot. 'show' prints a run's receipts without\n"
    "checking them.\n\n"
    "  --key HOSTKEY       a host's public key, or a file that holds one, such as the output\n"
    "                      of 'rvm key show'; may be repeated\n"
    "  --checkpoint FILE   a copy of the run's checkpoint that was kept elsewhere; with\n"
    "                      --log, it may be an earlier checkpoint of the host's log\n"
    "  --report FILE       also check the log against a report that was made during the run\n"
    "  --log LOG           also hold the runs against their host's log, and name the runs that\n"
    "                      only the log has. LOG is its folder, or a proof: see 'rvm log'\n"
    "  --cosigner KEY      a second party who must have cosigned that log; may be repeated\n"
    "  --stdout FILE       also check that the agent printed exactly this\n"
    "  --json              print one JSON object\n\n"
    "Exit status: 0 valid, 1 invalid, 2 undecidable.\n";

struct request {
    struct invocation invocation;
    const char *action;
    struct string_list folders;
    struct key_arguments keys;
    struct audit_options audit;
    struct log_check log;
    const char *report;
    struct checkpoint quoted;
    struct history history;
};

static void request_release(struct request *request)
{
    invocation_release(&request->invocation);
    string_list_release(&request->folders);
    key_arguments_release(&request->keys);
    log_check_release(&request->log);
    history_release(&request->history);
}

static bool parse(int argc, char **argv, struct request *request, struct error *error)
{
    const struct command command = {
        .help = help,
        .options =
            {
                {"key", .values = &request->keys.words},
                {"checkpoint", .value = &request->audit.checkpoint_path},
                {"stdout", .value = &request->audit.stdout_path},
                {"report", .value = &request->report},
                {"log", .value = &request->log.inquiry.path},
                {"cosigner", .values = &request->log.cosigners.words},
            },
        .max_operands = SIZE_MAX,
    };
    if (!command_parse(&command, argc, argv, &request->invocation, error))
        return false;
    const struct string_list *operands = &request->invocation.operands;
    request->action = operands->count ? operands->items[0] : "";
    for (size_t i = 1; i < operands->count; i++)
        string_list_add(&request->folders, operands->items[i]);
    return true;
}

static void copy_members(cJSON *to, const cJSON *from, const char *const *names)
{
    for (; *names; names++) {
        if (json_get(from, *names))
            json_add(to, *names, cJSON_Duplicate(json_get(from, *names), true));
    }
}

static cJSON *describe(const char *folder, enum finding finding, const struct audit *audit,
                       const struct error *error)
{
    static const char *const of_launch[] = {"partition", "artifact", "sandbox_backend", "issuer_id",
                                            NULL};
    static const char *const of_exit[] = {"status", "exit_code", NULL};
    cJSON *json = evidence_finding_json(finding, error);
    json_add_string(json, "folder", folder);
    json_add_u64(json, "receipts", audit->receipts);
    if (audit->line)
        json_add_u64(json, "line", audit->line);
    copy_members(json, audit->launch, of_launch);
    copy_members(json, audit->exit, of_exit);
    if (audit->signer_revoked)
        json_add_bool(json, "signer_revoked", true);
    if (audit->is_running && !audit->exit)
        json_add_string(json, "status", "running");
    if (finding == FINDING_VALID) {
        cJSON *names = json_add_array(json, "absent");
        for (const cJSON *file = audit->absent->child; file; file = file->next)
            json_add_string(names, NULL, file->string);
    }
    return json;
}

static void print_valid(const char *folder, const struct audit *audit)
{
    AUTO_FREE char *issuer = evidence_text(json_get(audit->launch, "issuer_id"));
    AUTO_FREE char *backend = evidence_text(json_get(audit->launch, "sandbox_backend"));
    AUTO_FREE char *status = evidence_text(json_get(audit->exit, "status"));
    AUTO_FREE char *code = evidence_text(json_get(audit->exit, "exit_code"));
    cli_line(stdout, "%s: valid: %" PRIu64 " receipts signed by %s; backend %s; %s, exit code %s",
             folder, audit->receipts, issuer, backend, status, code);
    if (json_string_is(audit->exit, "status", WITNESS_INTERRUPTED))
        cli_line(stderr,
                 "rvm: warning: %s was closed after its supervisor died; the agent did not finish, "
                 "and the log ends with what was found on the disk",
                 folder);
    if (audit->signer_revoked)
        cli_line(stderr,
                 "rvm: warning: %s was signed with a key that has since been revoked; a thief "
                 "could date a forgery early, so hold it against the host's log with --log",
                 folder);
    for (const cJSON *file = audit->absent->child; file; file = file->next)
        cli_line(stderr, "rvm: warning: %s lacks %s; the host's operator may have it", folder,
                 file->string);
}

static enum finding verify_one(struct request *request, const char *folder, cJSON *logs)
{
    struct error error;
    AUTO_AUDIT struct audit audit = {0};
    bool passed = key_arguments_check_outside(&request->keys, folder, &error) &&
                  audit_folder(folder, &request->audit, &audit, &error);
    enum finding finding = finding_of(passed, &error);
    if (passed)
        history_add(&request->history, folder, &audit);
    if (request->log.inquiry.path)
        inquiry_add(&request->log.inquiry, folder, &audit);
    if (request->invocation.json)
        json_add(logs, NULL, describe(folder, finding, &audit, &error));
    else if (passed)
        print_valid(folder, &audit);
    else
        cli_line(stderr, "rvm: %s: %s: %s", folder, finding_name(finding), error.text);
    return finding;
}

static bool names_files(const struct request *request)
{
    return request->audit.checkpoint_path || request->audit.stdout_path || request->report;
}

static bool read_quoted_head(struct request *request, struct error *error)
{
    AUTO_BUFFER struct buffer token = {0};
    if (!file_read_text(request->report, REPORT_MAX_SIZE, &token, error))
        return false;
    AUTO_JSON cJSON *claims =
        report_verify_unrooted(text_trim(buffer_span(&token)), &request->keys.keys, error);
    if (!claims)
        return fail_within(error, "%s", request->report);
    const cJSON *head = json_get(claims, "log");
    request->audit.quoted = &request->quoted;
    return (json_get_u64(head, "size", &request->quoted.size) && request->quoted.size > 0 &&
            digest_parse_name(json_get_string(head, "root"), &request->quoted.root)) ||
           fail(error, ERROR_USAGE,
                "%s gives no head of a log; 'rvm attest quote' makes one that does",
                request->report);
}

static bool prepare_verify(struct request *request, struct error *error)
{
    if (request->folders.count == 0)
        return fail(error, ERROR_USAGE, "name a run's evidence folder; see 'rvm witness --help'");
    if (!key_arguments_load(&request->keys, error) ||
        !log_check_prepare(&request->log, &request->keys, &request->audit, error))
        return false;
    if (request->folders.count > 1 && names_files(request))
        return fail(error, ERROR_USAGE,
                    "--checkpoint, --report and --stdout are one run's; name one folder");
    request->audit.keys = &request->keys.keys;
    return !request->report || read_quoted_head(request, error);
}

static int verify(struct request *request)
{
    struct error error;
    if (!prepare_verify(request, &error))
        return evidence_give_up(&error, request->invocation.json);

    AUTO_JSON cJSON *result = json_new_object();
    cJSON *logs = json_add_array(result, "logs");
    enum finding worst = FINDING_VALID;
    for (size_t i = 0; i < request->folders.count; i++)
        worst = finding_worse(worst, verify_one(request, request->folders.items[i], logs));
    worst = finding_worse(
        worst, log_check_finish(&request->log, request->invocation.json ? result : NULL));
    worst = finding_worse(
        worst, history_report(&request->history, request->invocation.json ? result : NULL));
    json_add_string(result, "verdict", finding_name(worst));
    if (request->invocation.json)
        cli_print_json(result);
    return (int)worst;
}

static bool show(const struct request *request, struct error *error)
{
    if (request->keys.words.count > 0 || names_files(request) || request->log.inquiry.path)
        return fail(error, ERROR_USAGE, "'show' checks nothing; use 'rvm witness verify' for that");
    if (request->folders.count != 1)
        return fail(error, ERROR_USAGE, "name one run's evidence folder; see 'rvm witness --help'");
    return witness_show(request->folders.items[0], request->invocation.json, error);
}

int verb_witness(int argc, char **argv)
{
    struct error error;
    AUTO(request_release) struct request request = {0};
    bool understood = parse(argc, argv, &request, &error);
    if (request.invocation.wants_help)
        return 0;
    if (!understood)
        return evidence_give_up(&error, request.invocation.json);
    if (strcmp(request.action, "verify") == 0)
        return verify(&request);
    if (strcmp(request.action, "show") != 0)
        error_set(&error, ERROR_USAGE, "expected 'verify' or 'show'; see 'rvm witness --help'");
    else if (show(&request, &error))
        return 0;
    cli_complain(&error);
    return (int)finding_of(false, &error);
}
