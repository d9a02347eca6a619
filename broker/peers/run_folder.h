/*
 * Where partitions are found: the folder run/ in rvm's state, which only its owner may enter.
 *
 *   ID.socket   a supervisor's control socket
 *   ID.record   see partition/record.h
 *   ID.output   see partition/transcript.h. The name stays taken for as long as this is there
 *   NAME.name   a symbolic link to ID.socket, even once that is gone
 *   NAME.lock   locked by the supervisor that has the name
 *
 * The kernel drops a dead supervisor's lock and refuses connections to its socket, so no process id
 * is stored or believed.
 */
#pragma once

#include "attest/witness.h"
#include "policy/scope.h"

#define RUN_FOLDER "run"
#define RUN_SOCKET_SUFFIX ".socket"
#define RUN_NAME_SUFFIX ".name"
#define RUN_RECORD_SUFFIX ".record"
#define RUN_OUTPUT_SUFFIX ".output"

struct run_file {
    char text[SCOPE_MAX_NAME + sizeof RUN_SOCKET_SUFFIX];
};

struct run_file run_file(const char *stem, const char *suffix);

/* The folder, as O_PATH. Only the second makes it if it is missing. */
MUST_CHECK int run_folder_open(struct error *error);
MUST_CHECK int run_folder_make(struct error *error);

/* One partition's entries. Starts as {0}. */
struct run_entry {
    const char *id;   /* NULL unless it has entered */
    const char *name; /* or NULL */
    int folder;
    int lock;
    bool keeps_name; /* for the owner to set: the name still leads to the id after it has left */
};

/*
 * Takes `name`, if not NULL, for the partition `id`, borrowing both, and returns its listening
 * socket. A name that another partition has is an error. Call run_folder_leave even after a
 * failure.
 */
MUST_CHECK int run_folder_enter(struct run_entry *entry, const char *name, const char *id,
                                struct error *error);
void run_folder_leave(struct run_entry *entry);

/* Removes the socket of a partition that is not live, and its name unless another has taken it. */
void run_folder_forget(int folder, const char *id, const char *name);

enum run_key {
    RUN_BY_NAME,
    RUN_BY_ID,
};

/*
 * Connects to a supervisor without waiting for it. The error's system_code is ESRCH if there is no
 * such live partition.
 */
MUST_CHECK int run_folder_connect(enum run_key key, const char *text, struct error *error);

/*
 * In run_index.c. The partition that a person means by `who`: its id, else its name, else a prefix
 * of just one id. It need not be alive. The error's system_code is ESRCH if there is none.
 */
MUST_CHECK bool run_folder_find(const char *who, struct partition_id *id, struct error *error);

/* Starts as {0}. */
struct run_ids {
    struct partition_id *items;
    size_t count;
};

void run_ids_release(struct run_ids *ids);
/* All that have a record or a socket. */
MUST_CHECK bool run_folder_list(struct run_ids *ids, struct error *error);

/* The id that a name leads to. False if there is none. */
MUST_CHECK bool run_folder_follow(int folder, const char *name, struct partition_id *id);

/* True if the other end of `socket` is this user's. */
bool run_folder_is_owner(int socket);
