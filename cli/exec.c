/* rvm exec ID [options] [--] COMMAND [ARG...] */
#include <sys/socket.h>

#include "cli/command.h"
#include "cli/exec_attach.h"
#include "partition/ending.h"
#include "partition/environment.h"
#include "partition/exec.h"
#include "partition/signals.h"
#include "rvf/user.h"

static const char help[] =
    "Usage: rvm exec [options] ID [options] [--] COMMAND [ARG...]\n\n"
    "Runs a command in a running partition, beside its agent: with the same files, environment\n"
    "and grants, and behind the same gate. ID is the partition's name or id.\n\n"
    "  -i, --interactive        pass standard input on; without it, the command has none\n"
    "  -t, --tty                give the command a terminal (the Linux guest only)\n"
    "  -e, --env NAME[=VALUE]   set a variable, or pass on rvm's own; may be repeated\n"
    "      --env-file FILE      set the variables of a dotenv file; may be repeated\n"
    "  -w, --workdir DIR        default: the agent's\n"
    "  -u, --user USER[:GROUP]  default: the agent's (the Linux guest only)\n\n"
    "Exit status: the command's own; 128+N for signal N; 125 rvm failed or was refused; 126 not\n"
    "executable; 127 not found.\n";

struct exec_options {
    bool interactive;
    bool tty;
    struct string_list variables;
    struct string_list files;
    const char *workdir;
    const char *user;
};

static void exec_options_release(struct exec_options *options)
{
    string_list_release(&options->variables);
    string_list_release(&options->files);
}

static void put_string(struct packet *request, const char *string)
{
    buffer_put_string(&request->body, string);
    buffer_put_u8(&request->body, '\0');
}

static bool put_environment(struct packet *request, const struct exec_options *options,
                            struct error *error)
{
    AUTO_ENVIRONMENT struct environment environment = {0};
    if (options->tty) {
        AUTO_FREE char *name = terminal_variable();
        environment_set(&environment, name);
    }
    for (size_t i = 0; i < options->files.count; i++) {
        if (!environment_read_file(&environment, options->files.items[i], error))
            return fail_within(error, "--env-file");
    }
    for (size_t i = 0; i < options->variables.count; i++) {
        if (!environment_give(&environment, options->variables.items[i], error))
            return fail_within(error, "--env");
    }
    for (size_t i = 0; i < environment.count; i++)
        put_string(request, environment.items[i]);
    return true;
}

static bool describe(struct packet *request, const struct string_list *words,
                     const struct exec_options *options, struct error *error)
{
    if (words->count == 0)
        return fail(error, ERROR_USAGE, "name the command to run; see 'rvm exec --help'");
    if (options->workdir && options->workdir[0] != '/')
        return fail(error, ERROR_USAGE, "--workdir: give an absolute path in the guest");
    if (options->user && !user_check(options->user, error))
        return fail_within(error, "--user");
    json_add_u64(request->head, "arguments", words->count);
    for (size_t i = 0; i < words->count; i++)
        put_string(request, words->items[i]);
    json_add_string(request->head, "workdir", options->workdir);
    json_add_string(request->head, "user", options->user);
    if (options->tty) {
        struct frame_window size = terminal_window();
        cJSON *window = json_add_object(request->head, "window");
        json_add_u64(window, "rows", size.rows);
        json_add_u64(window, "columns", size.columns);
    }
    return put_environment(request, options, error);
}

/* Returns our end, and puts the other in the request. */
static int add_socket(struct packet *request, struct error *error)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends) < 0) {
        error_set_errno(error, "cannot make a socket for the command's streams");
        return -1;
    }
    packet_add_fd(request, ends[1]);
    return ends[0];
}

static bool run(const struct invocation *invocation, const struct exec_options *options,
                int *status, struct error *error)
{
    if (invocation->json)
        return fail(error, ERROR_USAGE, "--json: the command's own output is all that exec prints");
    AUTO_PACKET struct packet request = {.head = packet_new_head("exec")};
    if (!describe(&request, &invocation->trailing, options, error))
        return false;
    AUTO_FD int input = add_socket(&request, error);
    AUTO_FD int outlet = add_socket(&request, error);
    AUTO_REPLY struct reply reply = REPLY_EMPTY;
    if (input < 0 || outlet < 0 ||
        !remote_ask(invocation->operands.items[0], &request, PETITION_TIMEOUT, &reply, error))
        return false;
    packet_release(&request);
    struct exec_link link = {reply.socket, input, outlet, options->interactive, options->tty};
    return exec_attach(&link, status, error);
}

int verb_exec(int argc, char **argv)
{
    AUTO(exec_options_release) struct exec_options options = {0};
    const struct command command = {
        .help = help,
        .options = {{"interactive", .flag = &options.interactive, .letter = 'i'},
                    {"tty", .flag = &options.tty, .letter = 't'},
                    {"env", .values = &options.variables, .letter = 'e'},
                    {"env-file", .values = &options.files},
                    {"workdir", .value = &options.workdir, .letter = 'w'},
                    {"user", .value = &options.user, .letter = 'u'}},
        .min_operands = 1,
        .max_operands = 1,
        .keeps_trailing = true,
        .needs_no_dashes = true,
    };
    AUTO_INVOCATION struct invocation invocation = {0};
    struct error error;
    int status = 0;
    signals_ignore_failed_writes();
    bool understood = command_parse(&command, argc, argv, &invocation, &error);
    if (invocation.wants_help || (understood && run(&invocation, &options, &status, &error)))
        return status;
    cli_complain(&error);
    return EXIT_RVM_FAILED;
}
