/* rvm hook: what an agent on the host runs before each call of a tool. */
#include "guard/hooks/hook.h"

#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/command.h"
#include "partition/signals.h"
#include "support/text.h"

/* Well within the time that 'rvm setup' tells a host to wait. */
#define DEADLINE_SECONDS 10

static const char help[] =
    "Usage: rvm hook HOST [--home DIR]\n\n"
    "Reads one tool call from standard input, judges it, writes its receipt, and answers as HOST\n"
    "expects. It guards against accidents, and is no wall. 'rvm setup' makes the hosts call it.\n"
    "HOST is claude, codex, cursor, opencode, pi, grok, openclaw or hermes.\n\n"
    "The receipts are in hooks/current in the state folder, for 'rvm witness verify'.\n\n"
    "  --home DIR            the state folder, in place of $RVM_HOME\n";

/* Most hosts run the tool if its hook crashes or takes too long. All take this as a refusal. */
static void refuse_and_exit(int signal)
{
    static const char late[] = "rvm refused this, because it could not be judged and recorded in "
                               "time. Ask the user to run 'rvm doctor'.\n";
    static const char broken[] = "rvm refused this, because its hook failed or was stopped.\n";
    const char *reason = signal == SIGALRM ? late : broken;
    (void)!write(STDERR_FILENO, reason, strlen(reason));
    _exit(HOST_EXIT_REFUSED);
}

static void fail_closed(void)
{
    static const int endings[] = {SIGALRM, SIGABRT, SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTERM};
    static uint8_t spare_stack[64 * KIB];
    sigaltstack(&(stack_t){.ss_sp = spare_stack, .ss_size = sizeof spare_stack}, NULL);
    struct sigaction action = {.sa_handler = refuse_and_exit, .sa_flags = SA_ONSTACK};
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        sigaction(endings[i], &action, NULL);
    signals_ignore_failed_writes();
    alarm(DEADLINE_SECONDS);
}

static int answer(const struct host *host)
{
    fail_closed();
    AUTO_BUFFER struct buffer reason = {0};
    if (hook_decide(&host, STDIN_FILENO, &reason)) {
        if (host->allow)
            puts(host->allow);
        return 0;
    }
    AUTO_BUFFER struct buffer line = {0};
    AUTO_BUFFER struct buffer refusal = {0};
    text_put_safe(&line, buffer_span(&reason));
    hook_put_refusal(&refusal, host, buffer_string(&line));
    fprintf(stderr, "%s\n", buffer_string(&line));
    bool is_told = fputs(buffer_string(&refusal), stdout) >= 0 && fflush(stdout) == 0;
    return is_told ? host->refusal_status : HOST_EXIT_REFUSED;
}

int verb_hook(int argc, char **argv)
{
    const char *home = NULL;
    const struct command command = {
        .help = help,
        .options = {{"home", .value = &home}},
        .min_operands = 1,
        .max_operands = 1,
    };
    AUTO_INVOCATION struct invocation invocation = {0};
    struct error error;
    bool parsed = command_parse(&command, argc, argv, &invocation, &error);
    if (invocation.wants_help)
        return 0;
    const struct host *host = parsed ? host_named(invocation.operands.items[0], &error) : NULL;
    if (!host) {
        cli_complain(&error);
        return HOST_EXIT_REFUSED;
    }
    INVARIANT(!home || setenv("RVM_HOME", home, true) == 0);
    return answer(host);
}
