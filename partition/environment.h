/* An agent's environment variables. Values may be secrets, so no error here quotes one. */
#pragma once

#include "support/buffer.h"
#include "support/error.h"

/* Starts as {0}. NAME=VALUE strings, sorted by name, each name once. */
struct environment {
    char **items;
    size_t count;
};

#define AUTO_ENVIRONMENT AUTO(environment_release)
void environment_release(struct environment *environment);

/* The NAME of NAME=VALUE. */
struct span environment_name(const char *assignment);

/* Sets NAME=VALUE, in place of any earlier value. */
void environment_set(struct environment *environment, const char *assignment);

/* Sets what an operator wrote: NAME=VALUE, or NAME alone for the value that rvm itself has. */
MUST_CHECK bool environment_give(struct environment *environment, const char *text,
                                 struct error *error);

/* Sets the variables of a dotenv file, as docs/reference/running.md describes it. */
MUST_CHECK bool environment_read_file(struct environment *environment, const char *path,
                                      struct error *error);
