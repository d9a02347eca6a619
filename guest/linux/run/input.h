/* A process's standard input: a connection to the host, copied into a pipe or typed at a pty. */
#pragma once

#include "guest/linux/init.h"

struct input {
    struct watch source; /* -1 once it has ended */
    struct watch sink;   /* a pipe's is -1 once that end is passed on */
    int far_end;         /* as the process has it */
    bool is_terminal;
    bool is_mid_line;
    uint64_t received; /* from this source */
    struct buffer kept;
};

/* Takes both descriptors. `sink` does not block. */
void input_open(struct input *input, int sink, int far_end, bool is_terminal);
void input_close(struct input *input);

/* Takes a connection, or -1 for an empty one. It replaces any other, and undoes the input's end. */
void input_connect(struct input *input, int source);

/* Takes into memory what is on its way, until `total` bytes have come. */
int input_gather(struct input *input, uint64_t total, uint64_t deadline);
/* Drops all that the process has not read. */
void input_discard(struct input *input);
