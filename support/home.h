/* Where rvm keeps its state, and where its own files are. */
#pragma once

#include "support/error.h"

/*
 * The path of `name` in the state folder: $RVM_HOME, else $XDG_STATE_HOME/rvm, else
 * ~/.local/state/rvm. An empty name gives the folder itself. Creates nothing. The caller frees it.
 */
char *home_path(const char *name, struct error *error);

/* The same, after making the state folder (mode 0700) if it is missing. */
char *home_prepare(const char *name, struct error *error);

/* As file_lock, for `name` in the state folder, which it makes if need be. */
MUST_CHECK int home_lock(const char *name, struct error *error);

/* Where the running program was installed, even if an upgrade has replaced it since. */
char *home_program(struct error *error);

/* The path of a file that is installed beside the running program, such as the VMM. */
char *home_companion(const char *name, struct error *error);
