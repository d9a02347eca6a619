/* The frame of the verbs that do one thing to each of several partitions. */
#pragma once

#include "cli/command.h"
#include "partition/record.h"

/* One partition's turn. */
struct target {
    const char *who; /* as the operator wrote it */
    struct record record;
};

/* Embedded in the verb's settings. */
struct management {
    /* Each may be NULL. `prepare` checks the options; all begin before any has to finish. */
    bool (*prepare)(struct management *management, struct error *error);
    bool (*begin)(struct management *management, struct target *target, struct error *error);
    bool (*finish)(struct management *management, struct target *target, struct error *error);
    bool prints_exit_code; /* instead of the name */

    /* For the verb's options to set. */
    bool all;
    bool ignores_missing;
    bool wants_ended; /* --all includes those that have ended */
};

/*
 * Parses, then acts on each operand, and goes on past a failure. The result is the exit status: 0,
 * or the kind of the first error.
 */
int manage_main(const struct command *command, struct management *management, int argc,
                char **argv);

/*
 * Asks a partition to end within `grace`, and does not wait for that. A supervisor that does not
 * answer in that time is killed. One that is not live is no error.
 */
MUST_CHECK bool manage_terminate(const struct record *record, uint64_t grace, struct error *error);
