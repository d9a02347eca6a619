/* The operator's end of a command that a supervisor has started: see partition/exec.h. */
#pragma once

#include "cli/remote.h"
#include "support/terminal.h"

/* The sockets are borrowed. */
struct exec_link {
    int control;
    int input;
    int outlet;
    bool passes_input;
    bool has_terminal;
};

/* Carries streams, signals and resizes until the command ends. `status` is then rvm's own. */
MUST_CHECK bool exec_attach(const struct exec_link *link, int *status, struct error *error);
