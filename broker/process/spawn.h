/* Starting a keeper, with the order that a child's options and its program's settings make. */
#pragma once

#include "broker/process/child.h"

struct keeper {
    pid_t pid;
    int control;
    int home;
    /* What the program runs on: the options' capability, and that of each folder that it has. */
    const struct capability *capabilities[GRANT_MAX_COUNT + 1];
    size_t capability_count;
};

MUST_CHECK bool keeper_spawn(struct keeper *keeper, const struct broker *broker,
                             const struct child_options *options, struct child_pipes *pipes,
                             struct error *error);
