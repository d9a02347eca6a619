/*
 * A seccomp filter stops each connect, and each getsockopt for SO_ERROR, until init answers it. No
 * packet could make a connect fail with the gate's errno. It is no wall: a call that gets round it
 * reaches nothing.
 */
#pragma once

#include <sys/socket.h>

#include "guest/linux/init.h"

struct trapped_call {
    uint64_t id;
    pid_t thread;
    int number;
    uint64_t arguments[6];
};

/* For init and all that it starts afterwards. */
void trap_install(void (*on_call)(const struct trapped_call *call));

/* Each is false if the caller no longer waits, as after a signal. */
bool call_continue(const struct trapped_call *call);
bool call_return(const struct trapped_call *call, int error);

bool call_read(const struct trapped_call *call, uint64_t address, void *bytes, size_t length);
bool call_write(const struct trapped_call *call, uint64_t address, struct span bytes);
/* A copy of the descriptor that is now the first argument, or -1. */
int call_open_socket(const struct trapped_call *call);

/* The two calls, for init itself, which would otherwise wait for its own answer. */
int untrapped_connect(int socket, const void *address, socklen_t length);
void untrapped_clear_error(int socket);
