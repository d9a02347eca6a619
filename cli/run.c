/* rvm run: verify a container and run it in a partition. */
#include <stdlib.h>

#include "cli/command.h"
#include "crypto/base64.h"
#include "partition/partition.h"

static const char help[] =
    "Usage: rvm run FILE.rvf [options] [-- ARG...]\n"
    "\n"
    "Verifies a container, runs it in a micro-VM of its own, and leaves signed evidence.\n"
    "ARGs are appended to the entry point. Options marked + may be repeated.\n"
    "\n"
    "What may run (with neither --key nor --identity, 'rvm trust' decides):\n"
    "  --key PUB            + a publisher's public key, or a file that holds one\n"
    "  --identity sha256:HEX  the exact bytes to accept\n"
    "  --base FILE|NAME       where the container's base is, if it is not installed\n"
    "\n"
    "What it may do:\n"
    "  --grant filesystem=HOST_DIR:GUEST_DIR[:ro|:rw]\n"
    "                       + a folder, read-only by default\n"
    "  --grant network=HOST:PORT\n"
    "                       + a name, *.suffix, * or an address\n"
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
    "  --cpus N               default: 1\n"
    "  --env NAME[=VALUE]   + set a variable, or pass on rvm's own\n"
    "  --env-file FILE      + set the variables of a dotenv file\n"
    "  --workdir DIR          default: the container's, else /\n"
    "  --guest micro          the guest's kernel\n"
    "  --backend kvm          what builds the machine\n"
    "  --waive LAYER        + run although the host lacks this layer of the VMM's jail\n"
    "\n"
    "Its evidence and result:\n"
    "  --evidence DIR         a new or empty folder (default: under $RVM_HOME/evidence)\n"
    "  --nonce TEXT           a verifier's challenge, for the report\n"
    "  --sync group|every     sync receipts within 50 ms (default), or before each effect\n"
    "  --json                 print one result object, with the agent's output inside it\n"
    "  --events               print the run as it happens, one JSON object a line\n"
    "  --config FILE          these options by name, as JSON (flags win), and the models,\n"
    "                         services, commands and mcp servers that grants name\n"
    "\n"
    "Exit status: the agent's own; 128+N for signal N; 124 timed out; 125 launch refused or\n"
    "rvm failed; 126 entry point not executable; 127 not found.\n";

_Static_assert(OPTION_COUNT <= COMMAND_MAX_OPTIONS, "a command has room for the options of a run");

/* The values are only collected here, since they are understood together with a config's. */
static bool read_flags(int argc, char **argv, struct invocation *invocation, struct settings *flags,
                       struct error *error)
{
    struct command command = {.help = help, .max_operands = 1, .keeps_trailing = true};
    struct string_list values[OPTION_COUNT] = {0};
    bool switches[OPTION_COUNT] = {0};
    for (enum run_option option = 0; option < OPTION_COUNT; option++) {
        struct command_option *row = &command.options[option];
        row->name = option_name(option);
        if (option_shape(option) == SHAPE_SWITCH)
            row->flag = &switches[option];
        else
            row->values = &values[option];
    }
    bool understood = command_parse(&command, argc, argv, invocation, error);
    switches[OPTION_JSON] = invocation->json;
    for (enum run_option option = 0; option < OPTION_COUNT; option++) {
        if (switches[option])
            settings_add(flags, option, "");
        for (size_t i = 0; i < values[option].count; i++)
            settings_add(flags, option, values[option].items[i]);
        string_list_release(&values[option]);
    }
    return understood &&
           (invocation->operands.count > 0 ||
            fail(error, ERROR_USAGE, "name the container to run; see 'rvm run --help'"));
}

static void say(const char *line)
{
    cli_line(stderr, "rvm: %s", line);
}

static void add_stream(cJSON *result, const char *name, const struct stream_summary *stream)
{
    AUTO_FREE char *text = base64_string(stream->captured, BASE64_PADDED);
    json_add_string(result, name, text);
}

static void print_result(const struct partition *partition)
{
    const struct digest *artifact = partition_artifact(partition);
    const struct broker_summary *streams = &partition->streams;
    AUTO_FREE char *evidence = partition->evidence ? realpath(partition->evidence, NULL) : NULL;
    AUTO_JSON cJSON *result = json_new_object();
    json_add_string(result, "partition", partition->id.text[0] ? partition->id.text : NULL);
    json_add_string(result, "artifact", artifact ? digest_name(artifact).text : NULL);
    json_add_string(result, "evidence", evidence);
    json_add_string(result, "status", partition->ending.status);
    json_add_integer(result, "exit_code", partition->ending.exit_code);
    add_stream(result, "stdout", &streams->output);
    add_stream(result, "stderr", &streams->errors);
    json_add_bool(result, "truncated", streams->output.truncated || streams->errors.truncated);
    cli_print_json(result);
}

int verb_run(int argc, char **argv)
{
    AUTO_SETTINGS struct settings flags = {0};
    AUTO_RUN_OPTIONS struct run_options options = {0};
    struct error error;
    AUTO_INVOCATION struct invocation invocation = {0};
    bool understood = read_flags(argc, argv, &invocation, &flags, &error);
    if (invocation.wants_help)
        return 0;
    if (!understood || !options_resolve(&options, &flags, &error)) {
        cli_complain(&error);
        if (flags.values[OPTION_JSON].count || options.configured.values[OPTION_JSON].count)
            print_result(&(struct partition){.ending = {"refused", "usage", EXIT_RVM_FAILED, ""}});
        return EXIT_RVM_FAILED;
    }

    options.container = invocation.operands.items[0];
    options.arguments = TAKE(invocation.trailing);
    AUTO_PARTITION struct partition partition;
    partition_run(&partition, &options, say);
    if (options.json)
        print_result(&partition);
    /* The agent's own status must not pass for a result that nobody got. */
    if (fflush(stdout) == 0 && !ferror(stdout))
        return partition.ending.exit_code;
    perror("rvm: cannot write the result to standard output");
    return EXIT_RVM_FAILED;
}
