/* rvm-cap: the channel's requests, from a shell in the guest. */
#include <stdio.h>
#include <string.h>

#include "guest/cap/cap.h"

struct verb {
    const char *name;
    const char *operands;
    const char *summary;
    int (*run)(int count, char **arguments);
};

static const struct verb verbs[] = {
    {"connect", "HOST:PORT", "join standard input and output to a TCP connection", verb_connect},
    {"exec", "[--json] [--cwd DIR] [--env K=V] [--timeout T] [-i] NAME ARG...",
     "run a granted host command; -i sends it standard input", verb_exec},
    {"mcp", "NAME", "serve a granted MCP server on standard input and output", verb_mcp},
    {"send", "NAME [TEXT]", "send TEXT, or else standard input, to another partition", verb_send},
    {"receive", "[--wait 30s|forever] [--json]",
     "print the oldest message; the status is 1 if none has come", verb_receive},
    {"list", "[--json]", "list this partition's capabilities, and those that it has handed over",
     verb_list},
    {"delegate", "NAME CLASS=SCOPE[:ro] [--expires 1h]",
     "hand a capability to another partition, and print its id", verb_delegate},
    {"attest", "[DATA]", "print a report on this partition that binds DATA, or else standard input",
     verb_attest},
    {"revoke", "ID", "end a capability and all that was derived from it", verb_revoke},
};

#define VERB_COUNT (sizeof verbs / sizeof *verbs)

static const struct verb *running;

void cap_fail_usage(void)
{
    cap_fail("usage: rvm-cap %s %s", running->name, running->operands);
}

static void describe(const struct verb *verb)
{
    printf("  rvm-cap %s %s\n      %s\n", verb->name, verb->operands, verb->summary);
}

/* Of one verb, or else of all. */
static int print_help(const struct verb *only)
{
    printf("Usage:\n");
    for (size_t i = 0; i < VERB_COUNT; i++) {
        if (!only || only == &verbs[i])
            describe(&verbs[i]);
    }
    printf("\nThe exit status is %d if the gate refuses, and %d for any other failure.\n",
           CAP_EXIT_REFUSED, CAP_EXIT_FAILED);
    return 0;
}

static bool asks_for_help(const char *argument)
{
    return argument && (strcmp(argument, "--help") == 0 || strcmp(argument, "-h") == 0);
}

int main(int count, char **arguments)
{
    if (count < 2)
        cap_fail("name a verb; see rvm-cap --help");
    if (asks_for_help(arguments[1]))
        return print_help(NULL);
    for (size_t i = 0; i < VERB_COUNT; i++) {
        if (strcmp(arguments[1], verbs[i].name) == 0)
            running = &verbs[i];
    }
    if (!running)
        cap_fail("there is no verb '%s'; see rvm-cap --help", arguments[1]);
    return asks_for_help(arguments[2]) ? print_help(running)
                                       : running->run(count - 1, arguments + 1);
}
