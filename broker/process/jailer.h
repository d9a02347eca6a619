/* What all of a partition's host programs share. It exists only once one of them is planned. */
#pragma once

#include "broker/broker.h"
#include "broker/process/program.h"

struct capability;

struct jailer {
    struct program *programs;
    struct child *children;
    size_t child_count; /* those that are still being ended included */
    uint64_t cpu_time;  /* of those that have ended, less the whole seconds that were charged */

    struct executable keeper;
    int landlock_abi; /* 0 where the host has none, and that is waived */
    bool may_lack_seccomp;

    /* From jailer_open on. */
    const struct granted_folder *folders;
    size_t folder_count;
    char **hidden; /* the roots of trust that may not be read, by paths without symbolic links */
    size_t hidden_count;
};

/* Owns `program` even when it fails. The first call makes the jailer. */
MUST_CHECK bool jailer_adopt(struct services *services, struct program *program,
                             struct error *error);

/*
 * Fails, with advice, if a program could reach a root of trust or the guest could change one. Call
 * it again for more folders or roots: after a failure, programs are shown the folders as before.
 */
MUST_CHECK bool jailer_open(const struct broker_options *options, struct error *error);

/* Moves the programs of one that has started none. Either may be NULL. */
void jailer_merge(struct jailer **jailer, struct jailer **other);

void jailer_release(struct jailer **address);

/* The folder's capability if it is live, and else NULL. */
const struct capability *jailer_folder_capability(const struct broker *broker,
                                                  const struct granted_folder *folder);

/* Opens a folder by its guest path, without leaving its live grant or following a link. Or -1. */
int jailer_open_folder(const struct broker *broker, struct span guest_path);
