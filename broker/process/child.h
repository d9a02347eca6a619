/*
 * One run of a host program in its jail. It ends with all its descendants: when its first process
 * exits, when it is stopped or released, when a capability that it runs on is revoked or expires,
 * and when the supervisor dies, however that comes about.
 *
 * Call child_start only once `judge` has allowed what the program is started for.
 */
#pragma once

#include "broker/process/order.h"
#include "broker/process/program.h"

/* Where the program finds `handed`. */
#define CHILD_HANDED_PATH "/dev/fd/4"

struct capability;
struct child;

/* All is used up by child_start, but the program, the capability and the owner. */
struct child_options {
    struct program *program;
    struct string_list arguments;        /* the first is the program's own name */
    const struct capability *capability; /* may be NULL */
    /* From the loop, once, when no process of it is left. Its pipes may still hold output. */
    void (*ended)(void *owner, const struct child_ending *ending);
    void *owner;

    /* Each may be left out. Descriptors are borrowed, and 0 stands for none. */
    const cJSON *variables; /* in place of the program's */
    int working_folder;     /* in place of the settings' working_dir, or else the scratch home */
    int input;              /* a file to read, in place of a pipe */
    int handed;             /* one more file that it may read */
    bool without_folders;   /* for another partition, which holds none of this one's folders */
    /* It may listen on a Unix socket, as in child_home. Only if it is offline. */
    bool listens;
};

/* Our ends of its standard streams: non-blocking, and for the caller to close. */
struct child_pipes {
    int input; /* -1 if the options gave one */
    int output;
    int errors; /* drain it, or the program may stall */
};

/* Does not wait: a program that cannot be executed ends as CHILD_FAILED. */
struct child *child_start(struct broker *broker, const struct child_options *options,
                          struct child_pipes *pipes, struct error *error);

/* Its scratch home, for descriptor_path. The program may have put anything there, links too. */
int child_home(const struct child *child);

/* Kills it. `ended` follows, with CHILD_STOPPED unless it had ended by itself. */
void child_stop(struct child *child);

/* Kills it without a word: `ended` is not called afterwards. May be called from `ended`. */
void child_release(struct child **address);

/* Adds `exit_code`, `signal` or `error`, and `cpu_ms`, to an outcome's details. */
void child_ending_describe(const struct child_ending *ending, cJSON *details);

/* Stops at once those that run on a capability which has just ended. */
void children_check(struct broker *broker);

/* Waits a little for the last of them to be gone. Every child has been released. */
void children_await(struct broker *broker);

/* Waits, without serving anything, until those that lost a capability are dead. */
void children_await_revoked(const struct broker *broker);
