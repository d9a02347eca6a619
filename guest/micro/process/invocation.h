/* A program that the host asks for, as its frames describe it. */
#pragma once

#include "guest/micro/host/session.h"
#include "guest/micro/process/exec.h"

/* Starts as {0}. */
struct invocation {
    struct strings arguments;
    struct strings environment;
    char *workdir; /* or NULL */
};

void invocation_release(struct invocation *invocation);

/* Passes over a frame that is about something else. 0 or -E2BIG. */
int invocation_add(struct invocation *invocation, const struct frame *frame);

/* As execvp: a bare name is sought on PATH, and a file that cannot run outranks a missing one. */
int invocation_execute(struct invocation *invocation);
