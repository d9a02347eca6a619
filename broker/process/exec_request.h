/* What the guest asks of a command, gathered from its frames: see guest/abi/process.h. */
#pragma once

#include "broker/process/program.h"
#include "guest/abi/process.h"

struct exec_request {
    struct buffer name;
    struct program *program; /* NULL if the name is not granted */

    struct buffer arguments; /* each with a NUL after it */
    size_t argument_count;
    cJSON *variables; /* the guest's own, as variables.h has them */
    size_t variable_count;
    char *folder; /* or NULL */
    bool may_pass_over_folder;
    uint64_t timeout; /* in nanoseconds, or 0 */
    struct buffer input;
    bool collects;

    size_t text_bytes;
    const char *problem; /* the first thing that is wrong with it, for a person; or NULL */
};

void exec_request_open(struct exec_request *exec, struct span name, struct program *program);
void exec_request_release(struct exec_request *exec);

/* Takes any frame of the guest's. One that is malformed or past a limit sets `problem`. */
void exec_request_take(struct exec_request *exec, uint32_t type, struct span body);

/* Adds the command's name, then the arguments. */
void exec_request_list_arguments(struct exec_request *exec, struct string_list *list);

/* The guest's, unless the config's is shorter. Only for a command that is granted. */
uint64_t exec_request_timeout(const struct exec_request *exec);
