/*
 * CHANNEL_EXEC and CHANNEL_EXEC_INPUT: a further command in the guest. See guest/abi/exec.h.
 *
 * The operator's side of it is two stream sockets. One is read for the command's input. To the
 * other go the guest's FRAME_STDOUT and FRAME_STDERR, as they are.
 */
#pragma once

#include "broker/broker.h"
#include "broker/input.h"

/* Its session, and its input. */
#define EXEC_CONNECTIONS 2

/* The owner fills in `ended` of a zeroed one. */
struct exec {
    /*
     * Called once, and may free it. `exit` is NULL if the guest hung up, the partition has ended or
     * exec_abandon was called.
     */
    void (*ended)(struct exec *exec, const struct frame_exit *exit);

    struct broker *broker;
    struct exec *next;
    uint32_t number;
    struct connection *connection; /* NULL before the guest asks */
    struct buffer waiting;         /* the frames to send when it does */
    bool input_was_opened;
    struct input input;
    int input_socket;
    struct watch outlet;
    size_t written; /* of the frame that is being served */
    /* These only count and hash. */
    struct stream output;
    struct stream errors;
};

/* Changes nothing in the guest, and takes the sockets only if it succeeds. Then exec_begin it. */
MUST_CHECK bool exec_prepare(struct exec *exec, struct broker *broker,
                             const struct launch_description *command, int *input, int *outlet,
                             struct error *error);
void exec_begin(struct exec *exec);

/* Sends a frame about its process, as soon as the guest listens. */
void exec_tell(struct exec *exec, enum frame_type type, struct span body);

/* Hangs up on the process. Not from within `ended`. */
void exec_abandon(struct exec *exec);
void execs_stop(struct broker *broker);

int exec_accept(struct connection *connection, struct span body);
int exec_accept_input(struct connection *connection, struct span body);
