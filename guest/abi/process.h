/*
 * CHANNEL_PROCESS: one run of a host command, as frames (struct frame_header, then the body).
 *
 * The guest describes the run and ends with PROCESS_RUN. The host sends the output, the result and
 * PROCESS_END, then closes. If the guest closes or half-closes before that, the command is killed.
 * Strings fill their frame, and hold any byte but NUL.
 */
#pragma once

#include <stdint.h>

#define PROCESS_MAX_ARGUMENTS 1024
#define PROCESS_MAX_VARIABLES 64
/* Of the arguments, the variables and the folder together. */
#define PROCESS_MAX_TEXT 65536
/* The request for one more is answered with EAGAIN. */
#define PROCESS_MAX_CONNECTIONS 32

enum process_frame {
    /* Guest to host. */
    PROCESS_ARGUMENT = 1, /* a string: the next argument after the command's name */
    PROCESS_VARIABLE = 2, /* NAME=VALUE */
    PROCESS_FOLDER = 3,   /* the working folder: an absolute guest path, without links */
    /* The same, but passed over if the config names one or the command does not have this one. */
    PROCESS_CURRENT_FOLDER = 4,
    PROCESS_TIMEOUT = 5, /* uint64_t: milliseconds; it can only shorten the config's */
    PROCESS_INPUT = 6,   /* bytes: more of the standard input */
    PROCESS_RUN = 7,     /* uint32_t: flags */

    /* Host to guest. */
    PROCESS_STDOUT = 32, /* bytes */
    PROCESS_STDERR = 33, /* bytes */
    PROCESS_RESULT = 34, /* a JSON object and a newline; a long one fills several frames */
    PROCESS_END = 35,    /* struct process_end, then perhaps a line for a person */
};

/* Put the output in the result, and send no PROCESS_STDOUT or PROCESS_STDERR. */
#define PROCESS_RUN_COLLECT 1

/* The result's `status`. */
enum process_status {
    PROCESS_OK = 0,
    PROCESS_EXIT_NONZERO = 1,
    PROCESS_DENIED = 2,
    PROCESS_TIMED_OUT = 3,
    PROCESS_SPAWN_ERROR = 4,
    PROCESS_REQUEST_ERROR = 5,
};

struct process_end {
    uint32_t status;
    int32_t exit_code; /* for the first two statuses; -N for the signal N */
};
