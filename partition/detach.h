/*
 * Running a partition in the background. The command forks; its child is the supervisor, and keeps
 * the command's standard streams until the guest starts, so a refused launch is reported as usual.
 */
#pragma once

#include <sys/types.h>

#include "support/json.h"

struct detachment {
    pid_t child; /* 0 in the child itself */
    int pipe;    /* from the child to the command */
};

/* Returns twice, as fork does. Call it before any thread starts. */
MUST_CHECK bool detach_fork(struct detachment *detachment, struct error *error);

/*
 * In the child: lets the command go, with `about`. The process leaves the command's session, and
 * closes all that it inherited from the command's caller.
 */
void detach_leave(int pipe, const cJSON *about);

/*
 * In the command: waits for that, and returns `about`. NULL if the child ended instead, having said
 * why: then `status` is the exit status for the command.
 */
cJSON *detach_await(struct detachment *detachment, int *status);
