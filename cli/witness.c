/* rvm witness verify, report and show */
#include "cli/witness_show.h"
#include "cli/witness_verify.h"

static const char help[] =
    "Usage: rvm witness verify DIR... --key HOSTKEY [options]\n"
    "       rvm witness report DIR --key HOSTKEY [options] > run.html\n"
    "       rvm witness show DIR [filters]\n\n"
    "'verify' checks each run's evidence folder: every receipt's signature, the chain, the\n"
    "closing checkpoint, the report, launch.json, policy/ and the container's chain of custody;\n"
    "and the links by which one run carries on from another's state or snapshot. It also takes\n"
    "a chain of custody, or another issuer's chain, as a file. 'report' checks one run, and\n"
    "prints a page for a person to read.\n\n"
    "  --key HOSTKEY       a host's public key, or a file that holds one, such as the output\n"
    "                      of 'rvm key show'; may be repeated\n"
    "  --checkpoint FILE   a copy of the run's checkpoint that was kept elsewhere; with\n"
    "                      --log, it may be an earlier checkpoint of the host's log\n"
    "  --report FILE       also check the log against a report that was made during the run\n"
    "  --stdout FILE       also check that the agent printed exactly this\n"
    "  --log LOG           also hold the runs against their host's log, and name the runs that\n"
    "                      only the log has. LOG is its folder, or a proof: see 'rvm log'\n"
    "  --cosigner KEY      a second party who must have cosigned that log; may be repeated\n"
    "  --json              print one JSON object\n\n"
    "'show' prints a container's custody and then the run's receipts, without checking them.\n"
    "DIR may also be a container. Patterns take * and ?, and may be repeated.\n\n"
    "  --refused           only refusals\n"
    "  --type PATTERN      such as custody, decision, outcome or lifecycle\n"
    "  --action PATTERN    such as 'fs.*', or a lifecycle event\n"
    "  --resource PATTERN  such as '/workspace/*'\n"
    "  --since WHEN        a time, or a duration before now\n"
    "  -f, --follow        go on until the run ends; with --json, one receipt a line\n\n"
    "Exit status: 0 valid, 1 invalid, 2 undecidable.\n";

struct request {
    struct invocation invocation;
    struct string_list folders;
    struct verify_request verify;
    struct show_options show;
};

static void request_release(struct request *request)
{
    invocation_release(&request->invocation);
    string_list_release(&request->folders);
    verify_request_release(&request->verify);
    show_options_release(&request->show);
}

static bool parse(int argc, char **argv, struct request *request, struct error *error)
{
    struct verify_request *verify = &request->verify;
    struct show_options *show = &request->show;
    const struct command command = {
        .help = help,
        .options =
            {
                {"key", .values = &verify->keys.words},
                {"checkpoint", .value = &verify->audit.checkpoint_path},
                {"stdout", .value = &verify->audit.stdout_path},
                {"report", .value = &verify->report},
                {"log", .value = &verify->log.inquiry.path},
                {"cosigner", .values = &verify->log.cosigners.words},
                {"refused", .flag = &show->refused},
                {"type", .values = &show->types},
                {"action", .values = &show->actions},
                {"resource", .values = &show->resources},
                {"since", .value = &show->since},
                {"follow", .letter = 'f', .flag = &show->follow},
            },
        .max_operands = SIZE_MAX,
    };
    if (!command_parse(&command, argc, argv, &request->invocation, error))
        return false;
    const struct string_list *operands = &request->invocation.operands;
    for (size_t i = 1; i < operands->count; i++)
        string_list_add(&request->folders, operands->items[i]);
    verify->json = show->json = request->invocation.json;
    return true;
}

static bool is_action(const struct request *request, const char *action)
{
    const struct string_list *operands = &request->invocation.operands;
    return operands->count > 0 && !strcmp(operands->items[0], action);
}

static bool check_unfiltered(const struct show_options *show, struct error *error)
{
    return !(show->refused || show->types.count || show->actions.count || show->resources.count ||
             show->since || show->follow) ||
           fail(error, ERROR_USAGE, "only 'show' takes filters and --follow");
}

static bool show(const struct request *request, struct error *error)
{
    const struct verify_request *verify = &request->verify;
    if (!is_action(request, "show"))
        return fail(error, ERROR_USAGE,
                    "expected 'verify', 'report' or 'show'; see 'rvm witness --help'");
    if (verify->keys.words.count || verify->audit.checkpoint_path || verify->audit.stdout_path ||
        verify->report || verify->log.inquiry.path || verify->log.cosigners.words.count)
        return fail(error, ERROR_USAGE, "'show' checks nothing; use 'rvm witness verify' for that");
    if (request->folders.count != 1)
        return fail(error, ERROR_USAGE, "name one run's evidence folder; see 'rvm witness --help'");
    return witness_show(request->folders.items[0], &request->show, error);
}

int verb_witness(int argc, char **argv)
{
    struct error error;
    AUTO(request_release) struct request request = {0};
    bool understood = parse(argc, argv, &request, &error);
    if (request.invocation.wants_help)
        return 0;
    bool checks = is_action(&request, "verify") || is_action(&request, "report");
    if (!understood || (checks && !check_unfiltered(&request.show, &error)))
        return evidence_give_up(&error, request.invocation.json);
    if (is_action(&request, "verify"))
        return witness_verify(&request.verify, &request.folders);
    if (checks)
        return witness_verify_as_page(&request.verify, &request.folders);
    if (show(&request, &error))
        return 0;
    cli_complain(&error);
    return (int)finding_of(false, &error);
}
