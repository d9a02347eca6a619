/* rvm run: verify a container and run it in a partition. */
#include <stdlib.h>

#include "cli/cli.h"
#include "crypto/base64.h"
#include "partition/partition.h"

/* getopt's value for an option is this plus its enum run_option, clear of every character. */
#define FIRST_OPTION 256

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
    "  --policy FILE        + Cedar, default deny; without it, what is granted is permitted\n"
    "  --no-pack NAME       + switch off one of the default packs of forbids\n"
    "  --quota NAME=N[/s|/h]\n"
    "                       + a limit on actions, read-bytes, write-bytes or refusals\n"
    "  --timeout 30s          end the run after this long (default: never)\n"
    "\n"
    "Its machine:\n"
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
    "  --config FILE          these options by name, as JSON; flags win\n"
    "\n"
    "Exit status: the agent's own; 128+N for signal N; 124 timed out; 125 launch refused or\n"
    "rvm failed; 126 entry point not executable; 127 not found.\n";

static void list_options(struct option table[OPTION_COUNT + 2])
{
    for (enum run_option option = 0; option < OPTION_COUNT; option++) {
        int value = option_shape(option) == SHAPE_SWITCH ? no_argument : required_argument;
        table[option] = (struct option){option_name(option), value, 0, FIRST_OPTION + (int)option};
    }
    table[OPTION_COUNT] = (struct option){"help", no_argument, 0, 'h'};
    table[OPTION_COUNT + 1] = (struct option){0};
}

/* Reads on past a mistake, so that a later --json is still honoured. The first error stands. */
static bool read_flags(int argc, char **argv, struct settings *flags, struct run_options *options,
                       bool *wants_help, struct error *error)
{
    struct option table[OPTION_COUNT + 2];
    list_options(table);
    struct error later;
    bool ok = true;
    for (int found; (found = cli_next(argc, argv, table, ok ? error : &later)) != CLI_END;) {
        if (found >= FIRST_OPTION)
            settings_add(flags, (enum run_option)(found - FIRST_OPTION), optarg ? optarg : "");
        else if (found == 'h')
            *wants_help = true;
        else if (found == CLI_BAD_OPTION)
            ok = false;
        else if (!options->container)
            options->container = optarg;
        else if (ok)
            ok = fail(error, ERROR_USAGE, "unexpected '%s'; put the agent's arguments after --",
                      optarg);
    }
    for (int i = optind; i < argc; i++)
        string_list_add(&options->arguments, argv[i]);
    return ok && (options->container ||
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
    bool wants_help = false;
    bool understood = read_flags(argc, argv, &flags, &options, &wants_help, &error);
    if (wants_help) {
        fputs(help, stdout);
        return 0;
    }
    if (!understood || !options_resolve(&options, &flags, &error)) {
        cli_complain(&error);
        if (flags.values[OPTION_JSON].count || options.configured.values[OPTION_JSON].count)
            print_result(&(struct partition){.ending = {"refused", "usage", EXIT_RVM_FAILED, ""}});
        return EXIT_RVM_FAILED;
    }

    AUTO_PARTITION struct partition partition;
    partition_run(&partition, &options, say);
    if (options.json)
        print_result(&partition);
    return partition.ending.exit_code;
}
