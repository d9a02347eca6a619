/*
 * The frame of a container verb: its command line, and its result as text or in rvforge's JSON
 * envelope, {ok, command, data or error, exitCode}.
 */
#pragma once

#include "cli/cli.h"
#include "support/string_list.h"

#define COMMAND_MAX_OPTIONS 24

/* An option, and where its value goes: exactly one of the three is set. */
struct command_option {
    const char *name;
    bool *flag;
    const char **value; /* giving it twice is an error */
    struct string_list *values;
};

/* One use of a verb. */
struct invocation {
    struct string_list operands;
    struct string_list trailing; /* what followed "--", if the command keeps that apart */
    cJSON *data;                 /* the result for --json */
    cJSON *warnings;             /* an array of lines */
    bool json;
    bool quiet;
};

/* Every command also takes --help, --json and --quiet. */
struct command {
    const char *help;
    struct command_option options[COMMAND_MAX_OPTIONS]; /* up to the first with no name */
    size_t min_operands;
    size_t max_operands;
    bool keeps_trailing;
    bool (*run)(struct invocation *invocation, void *settings, struct error *error);
};

/* Parses, runs and reports. The result is the exit status. */
int command_main(const struct command *command, void *settings, int argc, char **argv);

/* One line of the result for a person; nothing under --json or --quiet. */
void command_say(const struct invocation *invocation, const char *format, ...) PRINTF_LIKE(2, 3);
