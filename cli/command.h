/*
 * Every verb's command line, and the frame of a container verb: its result as text or in rvforge's
 * JSON envelope, {ok, command, data or error, exitCode}.
 */
#pragma once

#include "cli/cli.h"
#include "support/string_list.h"

#define COMMAND_MAX_OPTIONS 48

/* An option, and where its value goes: exactly one of the three is set. */
struct command_option {
    const char *name;
    bool *flag;
    const char **value; /* giving it twice is an error */
    struct string_list *values;
    char letter; /* its short form, as in -f, if it has one */
};

/* One use of a verb. Starts as {0}, and borrows the command line's words. */
struct invocation {
    struct string_list operands;
    struct string_list trailing; /* what followed "--", if the command keeps that apart */
    bool wants_help;
    bool json;

    /* Only under command_main. */
    cJSON *data;     /* the result for --json */
    cJSON *warnings; /* an array of lines */
    bool quiet;
    bool reports_anyway; /* `data` and `warnings` are shown beside an error too */
};

#define AUTO_INVOCATION AUTO(invocation_release)
void invocation_release(struct invocation *invocation);

/* Every command also takes --help and --json. */
struct command {
    const char *help;
    struct command_option options[COMMAND_MAX_OPTIONS]; /* up to the first with no name */
    size_t min_operands;
    size_t max_operands;
    bool keeps_trailing;
    bool needs_no_dashes; /* a word past the last operand begins what trails, as "--" does */
    /* Only for command_main and its like. */
    bool (*run)(struct invocation *invocation, void *settings, struct error *error);
};

void command_add_option(struct command *command, struct command_option option);

/*
 * Reads on past a mistake, so that a later --json or --help still counts; the first one is the
 * error. No value or operand may be empty, as an unset shell variable would leave it. Prints the
 * help if that is wanted, and then the result does not matter.
 */
MUST_CHECK bool command_parse(const struct command *command, int argc, char **argv,
                              struct invocation *invocation, struct error *error);

/* Parses, with --quiet as one more option, then runs and reports. The result is the exit status. */
int command_main(const struct command *command, void *settings, int argc, char **argv);

/* The same with no envelope and no --quiet, for a verb that prints its own result. */
int command_main_plain(const struct command *command, void *settings, int argc, char **argv);

/* One line of the result for a person; nothing under --json or --quiet. */
void command_say(const struct invocation *invocation, const char *format, ...) PRINTF_LIKE(2, 3);
