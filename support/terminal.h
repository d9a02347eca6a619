/*
 * The operator's terminal, while a guest's pty stands in for it.
 *
 * Its settings are put back at terminal_close, for as long as the process is stopped, and before a
 * fatal signal. Against SIGKILL there is a guardian: a process that does nothing but outlive ours.
 */
#pragma once

#include "guest/abi/exec.h"
#include "support/loop.h"

/* The owner fills in `resized` of a zeroed one. A process has at most one. */
struct terminal {
    void (*resized)(struct terminal *terminal, struct frame_window window);

    int guardian; /* its process id, or 0 */
    int lifeline;
    struct loop *loop; /* NULL until it starts */
    struct watch signals;
};

/* The size of whichever standard stream is a terminal, or else 24 by 80. */
struct frame_window terminal_window(void);

/* TERM=NAME: the operator's, or else a name that every terminfo has. The caller frees it. */
char *terminal_variable(void);

/*
 * Every key is to go to the guest, if standard input is a terminal. This forks the guardian, so
 * call it before there is a thread or a secret. It changes no setting yet.
 */
MUST_CHECK bool terminal_claim_keys(struct terminal *terminal, struct error *error);

/* Follows the size from now on, and sets raw mode if the keys are claimed. */
MUST_CHECK bool terminal_start(struct terminal *terminal, struct loop *loop, struct error *error);

/*
 * Accepts one that was never started. A program that `was_cut_short` had no chance to show the
 * cursor again or to leave its screen, so that is done for it.
 */
void terminal_close(struct terminal *terminal, bool was_cut_short);
