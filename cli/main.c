/* rvm: the table of verbs. */
#include <fcntl.h>
#include <sodium.h>
#include <string.h>
#include <unistd.h>

#include "cli/cli.h"

static const struct verb {
    const char *name;
    int (*run)(int argc, char **argv);
    const char *summary;
} verbs[] = {
    {"init", verb_init, "start a project here, with a publisher's key"},
    {"create", verb_create, "pack and sign an agent as a container"},
    {"inspect", verb_inspect, "show what a container holds and asks for"},
    {"validate", verb_validate, "check a container's structure, hashes and signatures"},
    {"diff", verb_diff, "show what an update changes, new permissions first"},
    {"test", verb_test, "check a container by inspection, and in a disposable partition"},
    {"submit", verb_submit, "publish a signed release to a registry, or revoke one"},
    {"pull", verb_pull, "fetch and check a release from a registry"},
    {"build", verb_build, "make installable bundles of a container, with their provenance"},
    {"verify", verb_verify, "check a build from outside, with its publisher's public key"},
    {"base", verb_base, "build or list the runtimes that agents stand on"},
    {"trust", verb_trust, "add, list or remove trusted publishers"},
    {"run", verb_run, "verify a container and run it in a partition"},
    {"shell", verb_shell, "start a shell on a project, in a partition"},
    {"agent", verb_agent, "start a coding agent on a project, in a partition"},
    {"exec", verb_exec, "run a command in a running partition"},
    {"ps", verb_ps, "list partitions"},
    {"logs", verb_logs, "print a detached partition's output"},
    {"suspend", verb_suspend, "hold a partition still"},
    {"resume", verb_resume, "let a suspended partition go on"},
    {"checkpoint", verb_checkpoint, "save a partition to an encrypted file"},
    {"restore", verb_restore, "go on from such a file, in a new partition"},
    {"fork", verb_fork, "start a copy-on-write child of a suspended partition"},
    {"terminate", verb_terminate, "end a partition"},
    {"wait", verb_wait, "wait for a partition to end, and print its exit status"},
    {"rm", verb_rm, "forget a partition that has ended, but for its evidence"},
    {"metrics", verb_metrics, "print the partitions' metrics for Prometheus"},
    {"approvals", verb_approvals, "list the requests that wait for a person"},
    {"allow-once", verb_allow_once, "approve one of them, for one use"},
    {"explain", verb_explain, "say how the gate would answer a command or a request, and why"},
    {"policy", verb_policy, "check a policy, suggest one from evidence, or replace a running one"},
    {"packs", verb_packs, "list, enable or disable the packs for agents on this host"},
    {"grant", verb_grant, "give a running partition one more capability"},
    {"quota", verb_quota, "show or change a running partition's limits"},
    {"revoke", verb_revoke, "end a capability of a running partition"},
    {"state", verb_state, "list, export, migrate or remove what agents keep between runs"},
    {"key", verb_key, "show, rotate or revoke this host's key"},
    {"log", verb_log, "publish, prove or cosign a host's log of all its runs"},
    {"witness", verb_witness, "verify or show a run's receipts"},
    {"attest", verb_attest, "verify an attestation report, or get a fresh one"},
    {"measure", verb_measure, "predict a launch's measurements, as reference values"},
    {"setup", verb_setup, "make the coding agents on this host ask rvm before they act"},
    {"uninstall", verb_uninstall, "undo that"},
    {"hook", verb_hook, "judge one call of such an agent"},
    {"allowlist", verb_allowlist, "keep exceptions to what hooks refuse"},
    {"scan", verb_scan, "list what hooks would have refused in past sessions"},
    {"doctor", verb_doctor, "check this host, and give remedies"},
};

static void print_help(FILE *stream)
{
    fputs("Usage: rvm VERB [options]\n\n"
          "Runs a signed agent in a micro-VM of its own, gates what it does, and leaves "
          "evidence.\n\n",
          stream);
    for (size_t i = 0; i < COUNT_OF(verbs); i++)
        fprintf(stream, "  %-12s%s\n", verbs[i].name, verbs[i].summary);
    fputs("\n'rvm VERB --help' describes one. 'rvm --version' prints the version.\n", stream);
}

static int dispatch(int argc, char **argv)
{
    if (argc == 0) {
        print_help(stderr);
        return ERROR_USAGE;
    }
    if (argc == 2 && !strcmp(argv[0], "help") && strcmp(argv[1], "--help") != 0)
        return dispatch(2, (char *[]){argv[1], "--help", NULL});
    if (!strcmp(argv[0], "--help") || !strcmp(argv[0], "-h") || !strcmp(argv[0], "help")) {
        print_help(stdout);
        return 0;
    }
    if (!strcmp(argv[0], "--version")) {
        puts("rvm " RVM_VERSION);
        return 0;
    }
    for (size_t i = 0; i < COUNT_OF(verbs); i++) {
        if (!strcmp(argv[0], verbs[i].name))
            return verbs[i].run(argc, argv);
    }
    /* It may be a misplaced option, whose value may hold a password. */
    cli_line(stderr, "rvm: unknown verb '%.*s'; see 'rvm --help'", (int)strcspn(argv[0], "="),
             argv[0]);
    return ERROR_USAGE;
}

/*
 * A closed standard stream would give its number to a key or a log. Its stand-in is an empty input,
 * an output that fails as the closed one would, or a place for words that nobody wants.
 */
static bool fill_closed_streams(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        if (fcntl(fd, F_GETFD) < 0 &&
            open("/dev/null", fd == STDERR_FILENO ? O_WRONLY : O_RDONLY) != fd)
            return false;
    }
    return true;
}

int main(int argc, char **argv)
{
    if (!fill_closed_streams()) {
        perror("rvm: cannot put /dev/null in the place of a closed standard stream");
        return ERROR_IO;
    }
    INVARIANT(argc > 0 && sodium_init() >= 0);
    int status = dispatch(argc - 1, argv + 1);
    if ((fflush(stdout) != 0 || ferror(stdout)) && status == 0) {
        perror("rvm: cannot write to standard output");
        return ERROR_IO;
    }
    return status;
}
