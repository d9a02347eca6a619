/* Starting one of rvm's own programs, from the descriptor by which it was measured. */
#pragma once

#include <spawn.h>

#include "support/error.h"

/*
 * `binary` is the program's descriptor once `actions` are done. They are destroyed here, and
 * `arguments` ends in NULL. The program gets no environment, and a session of its own, where
 * neither a terminal's keys nor a signal to our whole group reach it.
 */
MUST_CHECK bool companion_start(pid_t *pid, int binary, const char *const *arguments,
                                posix_spawn_file_actions_t *actions, struct error *error);

/* Its pidfd; or -1, and it has been ended and waited for. */
MUST_CHECK int companion_watch(pid_t pid, const char *name, struct error *error);
