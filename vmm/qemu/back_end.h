/*
 * rvm-qemu at work. One thread serves the device, QEMU's two ports and the supervisor's orders.
 */
#pragma once

#include "devices/vhost_user.h"
#include "devices/vsock.h"
#include "vmm/qemu/board.h"

struct back_end {
    int control;
    const struct board *board;
    struct vsock vsock;
    struct vhost_user vhost;

    /* Pipes from QEMU, which never block us. */
    int log;
    int panic;
    int output;
    size_t logged;
    char latest_log[80]; /* its last bytes, and no string */
    bool has_halted;
    char words[VMM_MAX_TEXT / 2]; /* the latest of `output`, as a string */
};

enum back_end_pipe {
    PIPE_LOG,
    PIPE_PANIC,
    PIPE_OUTPUT,
    PIPE_COUNT
};

/* Makes the device and the pipes. `theirs` gets the ends for QEMU. */
MUST_CHECK bool back_end_open(struct back_end *back_end, int control, const struct board *board,
                              int theirs[PIPE_COUNT], struct error *error);

/*
 * Waits until `socket` is readable. If it ends instead, or QEMU's output does, fails with what was
 * said.
 */
MUST_CHECK bool back_end_await(struct back_end *back_end, int socket, struct error *error);

/* Obeys orders up to the one to start. QEMU's first request stays unanswered, so nothing runs. */
MUST_CHECK bool back_end_await_start(struct back_end *back_end, struct error *error);

_Noreturn void back_end_run(struct back_end *back_end);
