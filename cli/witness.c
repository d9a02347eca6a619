/* rvm witness verify, rvm witness show */
#include <inttypes.h>
#include <string.h>

#include "attest/audit.h"
#include "cli/evidence.h"
#include "cli/witness_show.h"

static const char help[] =
    "Usage: rvm witness verify DIR... --key HOSTKEY [--checkpoint FILE] [--stdout FILE] [--json]\n"
    "       rvm witness show DIR [--json]\n\n"
    "'verify' checks each run's evidence folder: every receipt's signature, the chain, the\n"
    "closing checkpoint and the report. 'show' prints a run's receipts without checking them.\n\n"
    "  --key HOSTKEY       a host's public key, or a file that holds one, such as the output\n"
    "                      of 'rvm key show'; may be repeated\n"
    "  --checkpoint FILE   a copy of the run's checkpoint that was kept elsewhere\n"
    "  --stdout FILE       also check that the agent printed exactly this\n"
    "  --json              print one JSON object\n\n"
    "Exit status: 0 valid, 1 invalid, 2 undecidable.\n";

struct request {
    bool help;
    bool json;
    const char *action;
    const char **folders;
    size_t folder_count;
    struct key_arguments keys;
    struct audit_options audit;
};

static void request_release(struct request *request)
{
    memory_release(&request->folders);
    key_arguments_release(&request->keys);
}

static void add_operand(struct request *request, const char *word)
{
    if (request->action)
        request->folders[request->folder_count++] = word;
    else
        request->action = word;
}

static bool parse(int argc, char **argv, struct request *request, struct error *error)
{
    static const struct option options[] = {
        {"help", no_argument, NULL, 'h'},         {"json", no_argument, NULL, 'j'},
        {"key", required_argument, NULL, 'k'},    {"checkpoint", required_argument, NULL, 'c'},
        {"stdout", required_argument, NULL, 'o'}, {0},
    };
    request->folders = memory_new((size_t)argc, sizeof(char *));
    for (int found; (found = cli_next(argc, argv, options, error)) != CLI_END;) {
        switch (found) {
        case CLI_OPERAND:
            add_operand(request, optarg);
            break;
        case 'h':
            request->help = true;
            break;
        case 'j':
            request->json = true;
            break;
        case 'k':
            key_arguments_add(&request->keys, optarg);
            break;
        case 'c':
            if (!evidence_set_once(&request->audit.checkpoint_path, "--checkpoint", error))
                return false;
            break;
        case 'o':
            if (!evidence_set_once(&request->audit.stdout_path, "--stdout", error))
                return false;
            break;
        default:
            return false;
        }
    }
    while (optind < argc)
        add_operand(request, argv[optind++]);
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
}

static enum finding verify_one(const struct request *request, const char *folder, cJSON *logs)
{
    struct error error;
    AUTO_AUDIT struct audit audit = {0};
    bool passed = key_arguments_check_outside(&request->keys, folder, &error) &&
                  audit_folder(folder, &request->audit, &audit, &error);
    enum finding finding = finding_of(passed, &error);
    if (request->json)
        json_add(logs, NULL, describe(folder, finding, &audit, &error));
    else if (passed)
        print_valid(folder, &audit);
    else
        cli_line(stderr, "rvm: %s: %s: %s", folder, finding_name(finding), error.text);
    return finding;
}

static bool names_files(const struct request *request)
{
    return request->audit.checkpoint_path || request->audit.stdout_path;
}

static bool prepare_verify(struct request *request, struct error *error)
{
    if (request->folder_count == 0)
        return fail(error, ERROR_USAGE, "name a run's evidence folder; see 'rvm witness --help'");
    if (request->folder_count > 1 && names_files(request))
        return fail(error, ERROR_USAGE, "--checkpoint and --stdout are one run's; name one folder");
    request->audit.keys = &request->keys.keys;
    return key_arguments_load(&request->keys, error);
}

static int verify(struct request *request)
{
    struct error error;
    if (!prepare_verify(request, &error))
        return evidence_give_up(&error, request->json);

    AUTO_JSON cJSON *result = json_new_object();
    cJSON *logs = json_add_array(result, "logs");
    enum finding worst = FINDING_VALID;
    for (size_t i = 0; i < request->folder_count; i++) {
        enum finding finding = verify_one(request, request->folders[i], logs);
        if (worst == FINDING_VALID || finding == FINDING_INVALID)
            worst = finding;
    }
    json_add_string(result, "verdict", finding_name(worst));
    if (request->json)
        cli_print_json(result);
    return (int)worst;
}

static bool show(const struct request *request, struct error *error)
{
    if (request->keys.count > 0 || names_files(request))
        return fail(error, ERROR_USAGE, "'show' checks nothing; use 'rvm witness verify' for that");
    if (request->folder_count != 1)
        return fail(error, ERROR_USAGE, "name one run's evidence folder; see 'rvm witness --help'");
    return witness_show(request->folders[0], request->json, error);
}

int verb_witness(int argc, char **argv)
{
    struct error error;
    AUTO(request_release) struct request request = {0};
    if (!parse(argc, argv, &request, &error))
        return evidence_give_up(&error, request.json);
    if (request.help) {
        fputs(help, stdout);
        return 0;
    }
    if (request.action && strcmp(request.action, "verify") == 0)
        return verify(&request);
    if (!request.action || strcmp(request.action, "show") != 0)
        error_set(&error, ERROR_USAGE, "expected 'verify' or 'show'; see 'rvm witness --help'");
    else if (show(&request, &error))
        return 0;
    cli_complain(&error);
    return (int)finding_of(false, &error);
}
