/* How a run ended, in the words and numbers that receipts, scripts and people get. */
#pragma once

#include "guest/abi/channel.h"
#include "support/error.h"

enum {
    EXIT_TIMED_OUT = 124,
    EXIT_RVM_FAILED = 125,
    EXIT_NOT_EXECUTABLE = 126,
    EXIT_NOT_FOUND = 127,
    EXIT_SIGNAL_BASE = 128,
};

struct ending {
    const char *status; /* exited, signalled, timeout, refused, oom, quota or failed */
    const char
        *reason; /* a stable code, finer than the status: docs/reference/running.md lists them */
    int exit_code;
    /* For a person; empty where rvm has no part in it. */
    char message[sizeof(struct error){0}.text];
};

struct ending ending_of(const char *status, const char *reason, int exit_code, const char *format,
                        ...) PRINTF_LIKE(4, 5);

/* rvm or the guest's kernel failed, not the agent. */
struct ending ending_failed(const char *reason, const char *message);

/* What a guest's FRAME_EXIT means, for an entry point `program` and `memory` bytes of RAM. */
struct ending ending_from_guest(struct frame_exit exit, const char *program, uint64_t memory);
