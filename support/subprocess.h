/* Running a trusted program to its end, for its output. */
#pragma once

#include <sys/types.h>

#include "support/buffer.h"
#include "support/error.h"

/*
 * `arguments` ends in NULL, and its first is sought on PATH if it is bare. The program gets our
 * environment and no input. Its standard output is appended to `output`, which may be NULL. Unless
 * it exits with 0, the error is of kind ERROR_TOOLCHAIN and holds what it wrote to standard error.
 */
MUST_CHECK bool subprocess_run(const char *const *arguments, struct buffer *output,
                               struct error *error);

/* Only starts it, for the caller to wait for. Returns an errno, or 0. */
MUST_CHECK int subprocess_spawn(const char *const *arguments, int output, int errors, pid_t *child);

/* Does `error`, which quotes a program's last words, say that the loader missed a library? */
bool subprocess_lacked_library(const struct error *error);
