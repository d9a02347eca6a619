/* `rvm run`, for the verbs that choose the container themselves. */
#pragma once

#include "cli/command.h"
#include "partition/options.h"

/*
 * Sets the container of resolved `options`, and may change the rest. `flags` are as they were
 * typed.
 */
typedef bool run_chooser(void *owner, const struct invocation *invocation,
                         const struct settings *flags, struct run_options *options,
                         struct error *error);

/* `command` has the options of a run after its own. The result is the exit status. */
int run_main(const struct command *command, run_chooser *choose, void *owner, int argc,
             char **argv);
