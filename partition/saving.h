/*
 * The supervisor's side of `rvm checkpoint`. The request has `terminate`; its body is the file's
 * name, in the folder that is its one descriptor. The answer has `snapshot` and `log`.
 */
#pragma once

#include "partition/freeze.h"
#include "partition/operator.h"

#define SAVING_REQUEST "checkpoint"

/* Starts as {0}. There is one at a time. */
struct saving {
    char *name; /* NULL unless one is under way */
    int folder;
    int caller;
    bool resumes;
    bool terminates;
    struct partition *partition;
    struct freeze_request request;
};

operator_service answer_snapshot;

/* Last of all: a caller that asked for the end takes the closing of its socket for that. */
void saving_release(struct saving *saving);
