/* The options of a run on a command line, for every verb that takes them. */
#pragma once

#include "cli/command.h"
#include "partition/settings.h"

/*
 * As command_parse, for a command that has the options of a run after its own. Their values are
 * only collected in `flags`, since options_resolve understands them together with a config's.
 */
MUST_CHECK bool run_flags_parse(const struct command *command, int argc, char **argv,
                                struct invocation *invocation, struct settings *flags,
                                struct error *error);
