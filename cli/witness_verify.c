#include "cli/witness_verify.h"

#include <inttypes.h>

#include "attest/plain_chain.h"
#include "cli/witness_custody.h"
#include "cli/witness_page.h"
#include "support/file.h"
#include "support/text.h"

void verify_request_release(struct verify_request *request)
{
    key_arguments_release(&request->keys);
    log_check_release(&request->log);
    history_release(&request->history);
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
        if (audit->custody.count)
            json_add(json, "custody", custody_new_head(&audit->custody));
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

static bool audit_plain_chain(const char *path, const struct key_list *keys, struct audit *audit,
                              struct error *error)
{
    return plain_chain_check(path, keys, &audit->receipts, error) &&
           fail_undecidable(error,
                            "the %" PRIu64 " receipts of another issuer are signed and linked, but "
                            "their ends cannot be vouched for: some may be gone from either",
                            audit->receipts);
}

static bool audit_any(const struct verify_request *request, const char *path, struct audit *audit,
                      struct error *error)
{
    if (!folder_has(path, ".") && witness_custody_is_at(path))
        return witness_custody_check(path, &request->keys.keys, &audit->receipts, error);
    if (!folder_has(path, WITNESS_CHECKPOINT_FILE) && plain_chain_is_at(path))
        return audit_plain_chain(path, &request->keys.keys, audit, error);
    return audit_folder(path, &request->audit, audit, error);
}

static enum finding verify_one(struct verify_request *request, const char *folder, cJSON *logs)
{
    struct error error;
    AUTO_AUDIT struct audit audit = {0};
    bool passed = key_arguments_check_outside(&request->keys, folder, &error) &&
                  audit_any(request, folder, &audit, &error);
    enum finding finding = finding_of(passed, &error);
    if (passed)
        history_add(&request->history, folder, &audit);
    if (request->log.inquiry.path)
        inquiry_add(&request->log.inquiry, folder, &audit);
    if (request->json)
        json_add(logs, NULL, describe(folder, finding, &audit, &error));
    else if (passed)
        print_valid(folder, &audit);
    else
        evidence_complain(folder, &error);
    return finding;
}

static bool names_files(const struct verify_request *request)
{
    return request->audit.checkpoint_path || request->audit.stdout_path || request->report;
}

static bool read_quoted_head(struct verify_request *request, struct error *error)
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

static bool prepare(struct verify_request *request, const struct string_list *folders,
                    struct error *error)
{
    if (folders->count == 0)
        return fail(error, ERROR_USAGE, "name a run's evidence folder; see 'rvm witness --help'");
    if (!key_arguments_load(&request->keys, error) ||
        !log_check_prepare(&request->log, &request->keys, &request->audit, error))
        return false;
    if (folders->count > 1 && names_files(request))
        return fail(error, ERROR_USAGE,
                    "--checkpoint, --report and --stdout are one run's; name one folder");
    request->audit.keys = &request->keys.keys;
    return !request->report || read_quoted_head(request, error);
}

int witness_verify(struct verify_request *request, const struct string_list *folders)
{
    struct error error;
    if (!prepare(request, folders, &error))
        return evidence_give_up(&error, request->json);

    AUTO_JSON cJSON *result = json_new_object();
    cJSON *logs = json_add_array(result, "logs");
    enum finding worst = FINDING_VALID;
    for (size_t i = 0; i < folders->count; i++)
        worst = finding_worse(worst, verify_one(request, folders->items[i], logs));
    worst = finding_worse(worst, log_check_finish(&request->log, request->json ? result : NULL));
    worst = finding_worse(worst, history_report(&request->history, request->json ? result : NULL));
    json_add_string(result, "verdict", finding_name(worst));
    if (request->json)
        cli_print_json(result);
    return (int)worst;
}

int witness_verify_as_page(struct verify_request *request, const struct string_list *folders)
{
    struct error error;
    if (folders->count > 1 || request->log.inquiry.path || request->json)
        error_set(&error, ERROR_USAGE, "'report' takes one folder, and neither --log nor --json");
    else if (prepare(request, folders, &error) &&
             key_arguments_check_outside(&request->keys, folders->items[0], &error))
        return (int)witness_page(folders->items[0], &request->audit);
    return evidence_give_up(&error, false);
}
