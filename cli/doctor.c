/* rvm doctor: what is wrong with this host, and the remedy. */
#include "guard/doctor.h"

#include "cli/command.h"

#define EXIT_PROBLEMS 1

static const char help[] =
    "Usage: rvm doctor [--json]\n\n"
    "Checks KVM, the VMM's jail, the host's key, the guests and bases, the policy, the hook log "
    "and\n"
    "each coding agent's hook, and gives the remedy for what is wrong. It changes nothing. The "
    "exit\n"
    "status is 1 if there is a problem, and 0 if there are only warnings.\n\n"
    "  --json                print {ok, checks: [{check, status, detail, remedy}]}\n";

static void print(const cJSON *finding)
{
    cli_line(stdout, "%-8s %-9s %s", json_get_string(finding, "status"),
             json_get_string(finding, "check"), json_get_string(finding, "detail"));
    if (json_get_string(finding, "remedy"))
        cli_line(stdout, "%-18s remedy: %s", "", json_get_string(finding, "remedy"));
}

int verb_doctor(int argc, char **argv)
{
    AUTO_INVOCATION struct invocation invocation = {0};
    struct error error;
    bool parsed = command_parse(&(struct command){.help = help}, argc, argv, &invocation, &error);
    if (invocation.wants_help)
        return 0;
    if (!parsed) {
        cli_complain(&error);
        return ERROR_USAGE;
    }
    AUTO_JSON cJSON *result = json_new_object();
    cJSON *findings = json_add_array(result, "checks");
    doctor_check_machine(findings);
    doctor_check_hooks(findings);
    bool ok = true;
    for (const cJSON *finding = findings->child; finding; finding = finding->next) {
        ok &= !json_string_is(finding, "status", DOCTOR_PROBLEM);
        if (!invocation.json)
            print(finding);
    }
    json_add_bool(result, "ok", ok);
    if (invocation.json)
        cli_print_json(result);
    return ok ? 0 : EXIT_PROBLEMS;
}
