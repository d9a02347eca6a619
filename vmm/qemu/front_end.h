/* Two ways to get a QEMU that has built a board's machine, and waits for our first answer. */
#pragma once

#include "vmm/qemu/back_end.h"

struct front_end {
    /* For the caller to set. */
    const struct order *setup;
    struct board *board;
    struct back_end *back_end;
    int program;           /* QEMU's file, which was measured */
    int pipes[PIPE_COUNT]; /* from back_end_open */

    /* The result. */
    pid_t pid;
    int socket;
    unsigned jail; /* the layers that confine it */
};

/* Runs it, in our jail. */
MUST_CHECK bool front_end_run(struct front_end *front_end, struct error *error);

/* Has `helper`, which is rvm-libvirt, ask for it. `words` are those of vmm/libvirt/request.h. */
MUST_CHECK bool front_end_ask_libvirt(struct front_end *front_end, int helper, char *const *words,
                                      struct error *error);
