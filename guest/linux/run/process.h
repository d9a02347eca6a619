/* Starting the process that a session describes. */
#pragma once

#include "guest/abi/exec.h"
#include "guest/linux/host.h"

#define STREAM_COUNT 3

struct strings {
    char **items; /* with a NULL after them */
    size_t count;
};

/* Starts as {0}. */
struct description {
    struct strings arguments;
    struct strings environment;
    char *workdir;
    char *user;
    bool makes_workdir;
    bool has_terminal;
    struct frame_window window;
};

#define AUTO_DESCRIPTION AUTO(description_release)
void description_release(struct description *description);
/* False for a frame that is not about the process. */
bool description_take(struct description *description, const struct frame *frame);

struct process {
    pid_t id;    /* 0 once it has ended */
    int failure; /* a pipe, which holds a frame_exit if the program never started */
    bool ran_out_of_memory;
};

/* Does not wait for the program, whose file may need an operator's approval. */
int process_start(struct process *process, struct description *description,
                  const int streams[STREAM_COUNT]);

/* `status` is waitpid's. */
struct frame_exit process_conclude(struct process *process, int status);
