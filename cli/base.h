/* What `rvm base build` does, for the verbs that need a base which is not yet installed. */
#pragma once

#include "cli/command.h"

/* Reports through the invocation, as under command_main. */
MUST_CHECK bool base_build(struct invocation *invocation, const char *name, struct error *error);
