/*
 * `rvm exec`, in the supervisor.
 *
 * The request's body is strings, each with its NUL: `arguments` of the command, then NAME=VALUE
 * settings. Its head may have `workdir`, `user` and `window`, which asks for a terminal; its two
 * descriptors are those of broker/exec.h. After the first answer, the caller sends a packet for
 * each signal, resize or closed output, with the type in `frame` and the body as in the guest's
 * protocol. The last answer has `status`, `exit_code` and `message`. A caller that closes has
 * hung up on the command.
 */
#pragma once

#include "partition/operator.h"

enum exec_descriptor {
    EXEC_INPUT,
    EXEC_OUTLET,
};

operator_service answer_exec;
