/*
 * Where live partitions are found: the folder run/ in rvm's state, which only its owner may enter.
 *
 *   ID.socket   a supervisor's control socket
 *   NAME.name   a symbolic link to that
 *   NAME.lock   locked by the supervisor that has the name
 *
 * The kernel drops a dead supervisor's lock and refuses connections to its socket, so no process id
 * is stored or believed.
 */
#pragma once

#include "attest/witness.h"

#define RUN_FOLDER "run"

/* One partition's entries. Starts as {0}. */
struct run_entry {
    const char *id;   /* NULL unless it has entered */
    const char *name; /* or NULL */
    int folder;
    int lock;
};

/*
 * Takes `name`, if not NULL, for the partition `id`, borrowing both, and returns its listening
 * socket. A name that a live partition has is an error. Call run_folder_leave even after a failure.
 */
MUST_CHECK int run_folder_enter(struct run_entry *entry, const char *name, const char *id,
                                struct error *error);
void run_folder_leave(struct run_entry *entry);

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
 * The partition that a person means by `who`: its id, else its name, else a prefix of just one id.
 * It need not be alive. The error's system_code is ESRCH if there is none.
 */
MUST_CHECK bool run_folder_find(const char *who, struct partition_id *id, struct error *error);

/* True if the other end of `socket` is this user's. */
bool run_folder_is_owner(int socket);
