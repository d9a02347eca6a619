/* An open file or folder, from the decision that opened it to its outcome receipt. */
#pragma once

#include "broker/files/mount.h"

/*
 * A file that was changed is hashed when it is closed. So that one byte written to a huge file
 * cannot cost the host minutes, hashing spends a credit, which only the guest's own work earns.
 */
#define HANDLE_FIRST_CREDIT (64 * MIB)
#define HANDLE_CREDIT_PER_FILE (256 * KIB)
#define HANDLE_CREDIT_PER_BYTE 2

/* O_NONBLOCK, so that another program's lease on the file cannot stall the loop. */
#define HANDLE_OPEN_FLAGS (O_CLOEXEC | O_NOCTTY | O_NONBLOCK)

struct handle {
    int fd;
    uint64_t decision_seq;
    bool readable;
    bool writable;
    bool is_folder;
    bool syncs_writes;
    bool changed;
    uint64_t bytes_read;
    uint64_t bytes_written;
    off_t *lock_edges;
    size_t lock_edge_count;

    bool closing;
    const char *digest_omitted; /* why, or NULL */
    uint64_t size;
    uint64_t hashed;
    struct hasher hasher;
};

/* Takes `fd`, which was opened with `flags`. */
struct handle *handle_open(struct files *files, int fd, int flags, uint64_t decision_seq);

/*
 * Takes the set-id bits from a file whose contents are about to change. The kernel does so itself,
 * but not for a supervisor that runs as root. O_PATH is enough. False with errno.
 */
MUST_CHECK bool handle_drop_set_id(int fd);

void handle_forget_locks(struct files *files, struct handle *handle);

/* Does a turn's worth of the work of closing, and says whether that was all. */
bool handle_prepare_close(struct files *files, struct handle *handle);

/* Writes the outcome receipt. If the digest is not prepared, it is made only if that is quick. */
void handle_close(struct files *files, struct handle *handle);
