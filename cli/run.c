/* rvm run: verify a container and run it in a partition. */
#include "cli/run.h"

#include "cli/run_flags.h"
#include "cli/run_source.h"
#include "cli/supervisor.h"

static const char help[] =
    "Usage: rvm run FILE.rvf [options] [-- ARG...]\n"
    "       rvm run PUBLISHER/NAME[@VERSION] | sha256:HEX [options] [-- ARG...]\n"
    "\n"
    "Verifies a container, runs it in a micro-VM of its own, and leaves signed evidence.\n"
    "FILE may also be a thin bundle's pointer: see 'rvm build --help'.\n"
    "ARGs are appended to the entry point. Options marked + may be repeated.\n"
    "\n"
    "What may run (with neither --key nor --identity, 'rvm trust' decides):\n"
    "  --key PUB            + a publisher's public key, or a file that holds one\n"
    "  --identity sha256:HEX  the exact bytes to accept\n"
    "  --base FILE|NAME       where the container's base is, if it is not installed\n"
    "  --registry DIR|URL     where its release is: see 'rvm pull --help'\n"
    "\n"
    "What it may do:\n"
    "  --grant filesystem=HOST_DIR:GUEST_DIR[:ro|:rw]\n"
    "                       + a folder, read-only by default\n"
    "  --grant network=HOST:PORT\n"
    "                       + a name, *.suffix, * or an address\n"
    "  --grant persistent-state=NAME[:SIZE][:ro]\n"
    "                       + /state/NAME, which lasts between runs; 64M by default\n"
    "  --grant CLASS=NAME   + process, model, mcp or inter-agent-messaging\n"
    "  --resolve NAME=ADDRESS\n"
    "                       + your own answer for a name; it counts as granting the address\n"
    "  --upstream-proxy URL   reach the network through this HTTP proxy\n"
    "  --policy FILE        + Cedar, default deny; without it, what is granted is permitted\n"
    "  --no-pack NAME       + switch off one of the default packs of forbids\n"
    "  --quota NAME=N[/s|/h]\n"
    "                       + a limit on actions, read-bytes, write-bytes, net-bytes, "
    "connections,\n"
    "                         tokens, refusals, cpu-seconds or evidence-bytes\n"
    "  --approval-wait 5m     hold a request that needs approval, instead of refusing it\n"
    "  --timeout 30s          end the run after this long (default: never)\n"
    "\n"
    "Its machine:\n"
    "  --name NAME            what other partitions and rvm's verbs call it\n"
    "  --memory SIZE          default: 256M\n"
    "  --cpus N               default: 1; more need the Linux guest\n"
    "  --env NAME[=VALUE]   + set a variable, or pass on rvm's own\n"
    "  --env-file FILE      + set the variables of a dotenv file\n"
    "  -t, --tty              give the agent a terminal (the Linux guest only)\n"
    "  -i, --interactive      accepted for habit's sake: input is always passed on\n"
    "  --private-memory       share the container's memory with no other partition\n"
    "  --workdir DIR          default: the container's, else /\n"
    "  --user USER[:GROUP]    default: the container's, else root; others need --guest linux\n"
    "  --guest micro|linux    default: the container's, else micro\n"
    "  --kernel FILE          boot Linux from this vmlinux, which is measured\n"
    "  --backend kvm|qemu-kvm|qemu-tcg\n"
    "                         what builds the machine (default: $RVM_BACKEND, else kvm).\n"
    "                         qemu-tcg emulates: it needs no KVM, and is a weaker wall\n"
    "  --libvirt URI          run QEMU as a transient domain, in libvirt's jail\n"
    "  --waive LAYER        + run although the host lacks this layer of the VMM's jail\n"
    "\n"
    "In the background (see 'rvm ps --help'):\n"
    "  -d, --detach           print the partition's id once it has started, and return\n"
    "  --log-size SIZE        the most output to keep for 'rvm logs' (default: 16M)\n"
    "  --rm                   keep nothing but the evidence once it ends\n"
    "\n"
    "Its evidence and result:\n"
    "  --evidence DIR         a new or empty folder (default: under $RVM_HOME/evidence)\n"
    "  --nonce TEXT           a verifier's challenge, for the report\n"
    "  --tpm                  bind the report to this host's TPM, with a quote\n"
    "  --sync group|every     sync receipts within 50 ms (default), or before each effect\n"
    "  --json                 print one result object, with the agent's output inside it\n"
    "  --events               print the run as it happens, one JSON object a line\n"
    "  --config FILE          these options by name, as JSON (flags win), and the models,\n"
    "                         services, commands and mcp servers that grants name\n"
    "\n"
    "Exit status: the agent's own; 128+N for signal N; 124 timed out; 125 launch refused or\n"
    "rvm failed; 126 entry point not executable; 127 not found.\n";

static bool resolve(struct run_options *options, struct invocation *invocation,
                    const struct settings *flags, struct error *error)
{
    options->arguments = TAKE(invocation->trailing);
    if (!options_resolve(options, flags, error))
        return false;
    /* A flag for either form wins over a config that names the other. */
    bool json_flag = flags->values[OPTION_JSON].count > 0;
    if (json_flag != (flags->values[OPTION_EVENTS].count > 0)) {
        options->json = json_flag;
        options->events = !json_flag;
    }
    return !options->json || !options->events ||
           fail(error, ERROR_USAGE, "--json and --events both want standard output; give one");
}

int run_main(const struct command *command, run_chooser *choose, void *owner, int argc, char **argv)
{
    AUTO_SETTINGS struct settings flags = {0};
    AUTO_RUN_OPTIONS struct run_options options = {0};
    struct error error;
    AUTO_INVOCATION struct invocation invocation = {0};
    bool understood = run_flags_parse(command, argc, argv, &invocation, &flags, &error);
    if (invocation.wants_help)
        return 0;
    if (!understood || !resolve(&options, &invocation, &flags, &error) ||
        !choose(owner, &invocation, &flags, &options, &error))
        return supervisor_refuse(&error, options_has(&options, &flags, OPTION_JSON),
                                 options_has(&options, &flags, OPTION_EVENTS));
    return supervisor_main(&options);
}

static bool choose_operand(void *owner, const struct invocation *invocation,
                           const struct settings *flags, struct run_options *options,
                           struct error *error)
{
    (void)flags;
    if (invocation->operands.count == 0)
        return fail(error, ERROR_USAGE, "name the container to run; see 'rvm run --help'");
    run_source_resolve(owner, invocation->operands.items[0], options);
    return true;
}

int verb_run(int argc, char **argv)
{
    static const struct command command = {.help = help, .max_operands = 1, .keeps_trailing = true};
    AUTO_RUN_SOURCE struct run_source source = {0};
    return run_main(&command, choose_operand, &source, argc, argv);
}
